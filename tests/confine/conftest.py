import sys

import pytest

from support import program


def choose(meridian, kind):
    if (kind == "seatbelt") != (sys.platform == "darwin"):
        pytest.skip(f"{kind} is not for this system")
    if kind == "bubblewrap":
        meridian.link(program("bwrap", system=True))
    meridian.env["MERIDIAN_OS_SANDBOX"] = kind
    return kind


@pytest.fixture(params=["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock", "landlock-alone"])
def kind(request, meridian):
    """Each kind of sandbox. A test may name fewer with `parametrize("kind", ..., indirect=True)`."""
    return choose(meridian, request.param)
