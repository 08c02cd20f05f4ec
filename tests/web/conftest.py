import pytest

from support.web import serving


@pytest.fixture
def web(meridian):
    with serving(meridian) as server:
        yield server


@pytest.fixture
def agent(meridian):
    """A harness that runs the lines of its prompt that start with `$ `."""
    return meridian.harness("agent", """sh -c "$(sed -n 's/^\\$ //p')" """)
