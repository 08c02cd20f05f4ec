"""The result of `--examiner`. It holds no test's name or output, because the examined agent can read it."""

from typing import NamedTuple

LABEL = "the examiner's tests"
"""What a spawn's list of checks shows in place of the examiner's command."""


class Exam(NamedTuple):
    spawn_id: str = ""
    """The examiner's; empty if it could not start."""
    model: str = ""
    passed: int = 0
    failed: int = 0
    set_aside: int = 0
    """The tests that do not count: they do not fail on the old code, or they fail by their own fault."""
    problem: str = ""
    """Why no test counts, if none does."""
