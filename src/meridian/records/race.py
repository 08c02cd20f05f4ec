"""The table of a race with `--pick best`: how each entrant's code fared under the others' tests."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from meridian.records.spawn import Grade

TrialOutcome = Literal["passed", "failed", "same", "not_comparable"]


class Trial(NamedTuple):
    """One entrant's tests on another's code. A check whose tests cannot be told apart counts as one test."""

    tests_of: str
    outcome: TrialOutcome
    """`same` if both have the same tests, so that nothing was run. `not_comparable` if no test counted."""
    passed: int = 0
    failed: Sequence[str] = ()
    not_counted: Sequence[str] = ()
    """The tests that failed only because they depend on their own author's code."""


class Standing(NamedTuple):
    spawn_id: str
    model: str
    status: str
    grade: Grade | None = None
    trials: Sequence[Trial] = ()
