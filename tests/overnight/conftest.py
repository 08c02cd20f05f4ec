import pytest


@pytest.fixture
def agent(meridian):
    """The user, whose default model is a harness that runs the lines of its prompt that begin with `$ `."""
    meridian.env["MERIDIAN_DEFAULT_MODEL"] = meridian.harness("sh", r"sed -n 's/^\$ //p' | sh")
    return meridian
