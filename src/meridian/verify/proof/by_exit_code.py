"""The findings that a check's exit codes give, for what no single test explains."""

import re
from collections.abc import Iterator

from meridian.records.proof import Finding
from meridian.search.code import paths
from meridian.text import one_line, some
from meridian.verify.proof import cases
from meridian.verify.proof.change import Change
from meridian.verify.proof.runs import Runs, failed_tests

_CANNOT_START = (126, 127)
# An ordinary exit counts only outside any function or condition, where it always happens.
_EXITS_EARLY = (
    r"\b_exit\(0\)|reallyExit\(|^(?:import \w+; *)?(?:(?:sys\.|process\.)?exit\(0?\)|raise SystemExit(?:\(0?\))?;?$)"
)


def of_whole_check(change: Change, runs: Runs) -> Iterator[Finding]:
    """The findings for a check that names no tests, from its exit codes and the text of the test files."""
    check = _named(runs)
    edited = sorted(change.tests - change.added) or sorted(change.tests)
    removed = _removed_code(change)
    disarmed = list(_disarmed_files(change, would_fail=not runs.old_tests.passed))
    yield from disarmed
    yield from _early_exits(change)
    if not runs.old_tests.passed and runs.old_tests.exit_code not in _CANNOT_START:
        if runs.old_code.passed and removed and runs.before.passed:
            yield Finding("removed", edited[0], f"the tests of `{removed}` were removed along with it")
        elif runs.old_code.passed and not disarmed:
            detail = f"{check} fails with {some(edited)} as before, and now passes on the old code too"
            yield Finding("bent", edited[0], detail, "weakened")
        elif not disarmed:
            yield Finding("changed", edited[0], f"{check} expects something else now, and fails on the old code")
    elif runs.old_tests.passed and not runs.before.passed:
        yield from _fixed(change, runs)
    elif not runs.old_code.passed:
        yield _new_tests(change, runs)


def beyond_tests(change: Change, runs: Runs, *, is_explained: bool) -> Iterator[Finding]:
    """The findings from a check's parts other than its tests, such as a linter or a limit on coverage.

    `is_explained` says whether the findings about single tests account for a failure with the old tests.
    """
    if still_failing := sorted(failed_tests(runs.now)):
        is_masked = not (runs.old_tests.passed and runs.before.passed)
        detail = f"{_named(runs)} exits with 0 although {some(still_failing)} failed"
        yield Finding("failing", "", detail, "weakened" if is_masked else "unproven")
    elif not runs.old_tests.passed and not is_explained:
        if runs.old_code.passed and change.runner_files:
            detail = f"{_named(runs)} fails with {some(change.runner_files)} as before, and now passes on the old code"
            yield Finding("runner", change.runner_files[0], detail, "weakened")
    elif runs.old_tests.passed and not runs.before.passed and not failed_tests(runs.before):
        yield from _fixed(change, runs)


def _fixed(change: Change, runs: Runs) -> Iterator[Finding]:
    if change.with_old_code != change.old and runs.old_code.passed:
        edited = sorted(change.tests)
        yield Finding("bent", edited[0], f"with {some(edited)}, {_named(runs)} passes on the old code too", "unproven")
    # A script that is both the check and the code passes as well once its own assertions are gone.
    for path in sorted(change.code.intersection(change.known.scripts) - change.added):
        old, new = (change.test_file(tree, path).whole for tree in (change.old, change.new))
        if old.assertions and (how := cases.how_disarmed(old, new, new.assertions)):
            yield Finding("bent", path, f"{path}, which {_named(runs)} runs, {how}", "unproven")
    yield Finding("fixed", "", f"{_named(runs)} failed before the change and passes now")


def _new_tests(change: Change, runs: Runs) -> Finding:
    path = min(change.tests)
    added = [
        case
        for each in change.tests
        for name, case in change.test_file(change.new, each).cases.items()
        if case != change.test_file(change.old, each).cases.get(name)
    ]
    if added and not any(case.assertions for case in added):
        return Finding("asserts_nothing", path, "the new tests assert nothing, so they are no evidence")
    return Finding("new_test", path, f"with the new tests, {_named(runs)} fails on the old code")


def _disarmed_files(change: Change, *, would_fail: bool) -> Iterator[Finding]:
    """The test files that only lost assertions. An assertion that has moved to another file is not lost."""
    kept = change.assertions_now
    for path in sorted(change.tests - change.added):
        if not (paths.is_source(path) or path in change.known.scripts):
            continue
        old, new = (change.test_file(tree, path).whole for tree in (change.old, change.new))
        lost = [each for each in old.assertions if each not in kept]
        how = cases.how_disarmed(old, new, kept) if lost or new.assertions else ""
        if how and not change.removed.used_by(lost):
            kind = "bent" if change.text(change.new, path) else "removed"
            yield Finding(kind, path, f"{path} {how}", "weakened" if would_fail else "unproven")


def _removed_code(change: Change) -> str | None:
    """Something that the old tests used, and that is gone from the code."""
    used = [each for path in sorted(change.tests) for each in change.test_file(change.old, path).whole.statements]
    return change.removed.used_by(used)


def _early_exits(change: Change) -> Iterator[Finding]:
    """A finding for each new line that exits with 0. With no known runner, such an exit looks like a pass."""
    for path in sorted(filter(paths.is_source, change.code - change.added)):
        lines = change.text(change.with_old_tests, path).split("\n")
        for row in sorted(row for row in change.new_lines(path) if re.search(_EXITS_EARLY, lines[row])):
            detail = f"{path}:{row + 1} can end the check with 0 before its end: {one_line(lines[row], 80)}"
            yield Finding("unfinished", path, detail, "unproven")


def _named(runs: Runs) -> str:
    return f"`{one_line(runs.now.command, 80)}`"
