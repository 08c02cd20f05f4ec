"""The runs of one check that its grade rests on."""

from pathlib import PurePath
from typing import Literal, NamedTuple

from meridian.verify.checks import CheckResult
from meridian.verify.runners.results import Unloaded

Status = Literal["passed", "failed", "skipped", "unloaded", "absent", "unknown"]


class Runs(NamedTuple):
    """One check's results on four trees. Where a run was skipped as needless, an equal run's result stands in."""

    now: CheckResult
    """The new code with the new tests. This is the run that passed."""
    before: CheckResult
    """The old code with the old tests."""
    old_tests: CheckResult
    """The new code with the old tests."""
    old_code: CheckResult
    """The old code with the new tests."""


class Seen(NamedTuple):
    """What became of one test in one run."""

    status: Status
    lacks_name: bool = False

    @property
    def fails(self) -> bool:
        return self.status in ("failed", "unloaded")


def seen(run: CheckResult, test_id: str, path: str) -> Seen:
    if run.tests is None:
        return Seen("unknown")
    if result := run.tests.tests.get(test_id):
        return Seen(result.outcome, result.lacks_name)
    if unloaded := next((each for each in run.tests.unloaded if holds(each, path)), None):
        return Seen("unloaded", unloaded.lacks_name)
    return Seen("unknown" if run.tests.unfinished or run.exit_code is None else "absent")


def holds(unloaded: Unloaded, path: str) -> bool:
    """Whether a file's tests are among those that did not load."""
    return PurePath(path).is_relative_to(unloaded.path)


def failed_tests(run: CheckResult) -> set[str]:
    """The ids of the tests that failed, and the paths of those that did not load."""
    if run.tests is None:
        return set()
    return set(run.failed_ids) | {each.path or "." for each in run.tests.unloaded}
