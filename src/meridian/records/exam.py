"""What came of `--examiner`. It holds no name or output of a test, since the author can read it."""

from typing import NamedTuple

LABEL = "the examiner's tests"
"""Stands for them among a spawn's checks."""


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
