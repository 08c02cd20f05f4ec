"""Run a check whose tests failed once more, to tell a flaky test from a broken one.

The whole command runs again. A test that passes when it runs alone may still fail every time in its suite, and the
rest of a command such as `pytest && mypy` has not run yet.
"""

from collections.abc import Callable, Collection, Sequence

from meridian.verify.checks import CheckResult

Run = Callable[[Sequence[str]], list[CheckResult]]


def is_worth_it(result: CheckResult, *, by_exit_code: bool = False) -> bool:
    """Whether a failed check could be flaky. With `by_exit_code`, a check that names no tests could be too."""
    if result.passed or result.exit_code in (None, 0, 126, 127):
        return False
    if result.tests is None:
        return by_exit_code
    return bool(result.failed_ids) and not (result.tests.unloaded or result.tests.unfinished)


def give(results: Sequence[CheckResult], commands: Collection[str], run: Run) -> list[CheckResult]:
    """The results, after each of `commands` has run again. One that passes then is marked as flaky."""
    found: list[CheckResult] = []
    for first in results:
        second = run([first.command])[0] if first.command in commands else first
        is_flaky = second.passed and not first.passed
        found.append(second._replace(flaky=first.failed_ids or [f"`{first.command}`"]) if is_flaky else first)
    return found
