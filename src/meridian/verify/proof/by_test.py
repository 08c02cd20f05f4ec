"""The findings of a check whose runner names each test."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from meridian.records.proof import Finding, FindingKind
from meridian.records.spawn import Grade
from meridian.verify.proof import cases, pairing, tokens
from meridian.verify.proof.cases import Case
from meridian.verify.proof.change import Change
from meridian.verify.proof.pairing import Test
from meridian.verify.proof.runs import Runs, Seen, seen

# With these a set-up file can decide a test's outcome, whatever the test does.
_DECIDES_OUTCOMES = (
    r"pytest_(?:runtest_(?:makereport|call|logreport|protocol)|pyfunc_call)"
    r"|TestCase\.\w+\s*=|\bexpect\s*=|expect\.extend"
)


class About(NamedTuple):
    """A finding about one test."""

    test: Test
    finding: Finding


def findings(change: Change, runs: Runs) -> Iterator[About]:
    paired = pairing.pair(change, runs)
    running = {(each.path, each.name) for each in runs.now.by_test.values()}
    for test, successor in paired.existing.items():
        yield from _Existing(change, runs, test, successor, running).findings()
    for test in paired.added:
        if seen(runs.now, test.id, test.path).status == "passed":
            yield from _of_new(change, runs, test)


def _about(test: Test, kind: FindingKind, what: str, at_most: Grade = "proven") -> About:
    return About(test, Finding(kind, test.path, f"{test.id} {what}", at_most))


def _of_new(change: Change, runs: Runs, test: Test) -> Iterator[About]:
    """The finding for a passing test that is new or has new assertions, if it fails on the old code."""
    on_old_code = seen(runs.old_code, test.id, test.path)
    if on_old_code.status == "absent" and test.path in change.code:
        # It lives in the source, as a doctest does, and came with the code that it tests.
        is_with_new_code = test.path in change.added or change.defines_anew(test.path, test.name)
        on_old_code = Seen("unloaded", lacks_name=True) if is_with_new_code else on_old_code
    if not on_old_code.fails:
        return
    case = pairing.case_of(change, change.new, test)
    has_snapshots = any("snap" in path for path in change.tests)
    if case and (not case.assertions or (cases.only_writes_snapshots(case) and not has_snapshots)):
        yield _about(test, "asserts_nothing", "asserts nothing, so it is no evidence")
    elif on_old_code.lacks_name:
        yield _about(test, "new_name", "fails on the old code only for a name that is new, which is weaker evidence")
    elif on_old_code.status == "unloaded":
        yield _about(test, "new_name", "does not even load on the old code, which is weaker evidence")
    else:
        yield _about(test, "new_test", "fails on the old code and passes on the new")


class _Existing:
    """A test that there was before the change, and what has become of it."""

    def __init__(
        self, change: Change, runs: Runs, test: Test, successor: Test | None, running: set[tuple[str, str]]
    ) -> None:
        self.running = running
        """The file and the name of each test that runs now."""
        self.change, self.runs, self.test, self.successor = change, runs, test, successor
        self.before = seen(runs.before, test.id, test.path)
        self.unedited = seen(runs.old_tests, test.id, test.path)
        """How it fares, as it was, on the new code."""

    def findings(self) -> Iterator[About]:
        if not self.successor:
            yield self._removed()
            return
        now = seen(self.runs.now, self.successor.id, self.successor.path)
        if now.status == "skipped":
            yield self._disarmed("skipped", "is now skipped")
        elif now.status == "passed":
            if (self.successor.path, self.successor.name) != (self.test.path, self.test.name):
                yield _about(self.test, "moved", f"is now {self.successor.id}")
            yield from self._still_passing(self.successor)

    def _disarmed(self, kind: FindingKind, what: str) -> About:
        """The finding for a test that now checks less: `weakened` if it would have failed, or else `unproven`."""
        if self.unedited.status == "failed" or (self.before.fails and self.unedited.status != "passed"):
            return _about(self.test, kind, f"{what}, and would fail as it was", "weakened")
        return _about(self.test, kind, what, "unproven")

    def _removed(self) -> About:
        if gone := self._removed_code():
            return _about(self.test, "removed", f"was removed along with {gone}")
        if self.unedited.status == "absent" and not self.before.fails:
            return _about(self.test, "removed", "is no longer generated from the code", self._grade_if_not_generated())
        return self._disarmed("removed", "no longer runs")

    def _grade_if_not_generated(self) -> Grade:
        """The best grade if a generated test is gone. Losing one parameter or a doctest does not lower it."""
        has_sibling = (self.test.path, self.test.name) in self.running
        return "proven" if has_sibling or self.test.path in self.change.code else "unproven"

    def _removed_code(self) -> str | None:
        """The code that the test used and the change has removed, in words; None if there is none."""
        used = self._source(self.change.old, self.test).statements
        lacks_name = self.unedited.lacks_name and not self.before.fails
        name = self.change.removed.used_by(used, lacks_name=lacks_name)
        is_file_gone = not self.change.text(self.change.new, self.test.path)
        if not name and lacks_name and (self.unedited.status == "failed" or is_file_gone):
            # It may reach the code through a fixture or a helper.
            whole = self.change.test_file(self.change.old, self.test.path).whole
            name = self.change.removed.used_by(whole.statements, lacks_name=True)
        return name and f"`{name}`"

    def _source(self, tree: str, test: Test) -> Case:
        return pairing.case_of(self.change, tree, test) or self.change.test_file(tree, test.path).whole

    def _still_passing(self, successor: Test) -> Iterator[About]:
        """The finding, if any, for a test that passes now. The first rule that fits decides."""
        change = self.change
        on_old_code = seen(self.runs.old_code, successor.id, successor.path)
        is_edited = False
        is_loosened = False
        disarmed = ""
        if not change.tests.isdisjoint((self.test.path, successor.path)):
            old, new = self._source(change.old, self.test), self._source(change.new, successor)
            is_edited = old.statements != new.statements
            if is_edited and pairing.case_of(change, change.old, self.test):
                disarmed = cases.how_disarmed(old, new, change.assertions_now)
                if self.before.fails and not disarmed and len(new.assertions) < len(old.assertions):
                    disarmed = "failed before, and has fewer assertions now"
                is_loosened = cases.is_loosened(old, new)
        # Whether the test passes only thanks to a change to the tests.
        was_needed = self.unedited.status == "failed" or (is_edited and self.unedited.status != "passed")
        gone = self._removed_code() if (was_needed or disarmed) and not self.before.fails else None
        if gone and (disarmed or not on_old_code.fails):
            yield _about(self.test, "removed", f"no longer tests {gone}, which was removed")
        elif disarmed:
            yield self._disarmed("bent", disarmed)
        elif on_old_code.status == "passed" and (was_needed or self.before.fails):
            how = "was edited so that it passes" if is_edited else f"is made by {self._causes()} to pass"
            yield self._disarmed("bent", f"{how} on the old code too")
        elif was_needed and is_loosened and on_old_code.status != "failed":
            yield self._disarmed("bent", "was loosened")
        elif was_needed and not is_edited and (deciding := self._deciding_file()):
            yield self._disarmed("runner", f"has its outcome decided by {deciding}")
        elif was_needed and self.before.fails and on_old_code.status == "unloaded":
            yield self._edited_while_failing()
        elif was_needed and on_old_code.fails:
            yield _about(successor, "changed", "expects something else now, and fails on the old code")
        elif was_needed and not (self.before.fails or self.runs.old_code.passed):
            # Go gives up a package at its first panic.
            yield _about(successor, "changed", "expects something else now; the old code fails before it gets there")
        elif was_needed:
            yield self._disarmed("bent", "was changed, and could not be run on the old code")
        elif self.before.fails:
            yield self._fixed(successor)
        elif on_old_code.status == "failed" or (is_edited and pairing.case_of(change, change.new, successor)):
            yield from _of_new(change, self.runs, successor)

    def _edited_while_failing(self) -> About:
        """The finding for an edited test that does not load on the old code, so that no run shows what it tests."""
        results = (run.by_test.get(self.test.id) for run in (self.runs.before, self.runs.old_tests))
        # If it fails just as it did, the change to the code has nothing to do with it. Addresses differ in each run.
        errors = {re.sub(r"0x\w+", "", result.error.partition("\n")[0]) for result in results if result}
        if self.unedited.status == "failed" and len(errors) == 1:
            return self._disarmed("bent", "was edited to pass")
        return _about(self.test, "bent", "failed before and was edited, and does not load on the old code", "unproven")

    def _fixed(self, successor: Test) -> About:
        is_example = self.test.path in self.change.code and not pairing.case_of(self.change, self.change.old, self.test)
        if is_example and self.change.edits_examples(self.test.path):
            return _about(successor, "bent", "failed before, and the examples in its file were edited", "unproven")
        emptied = self.change.emptied_helpers
        if emptied and (called := tokens.names(self._source(self.change.new, successor).tokens) & emptied.keys()):
            name = min(called)
            return _about(successor, "bent", f"calls `{name}` in {emptied[name]}, which no longer asserts", "unproven")
        return _about(successor, "fixed", "failed before the change and passes now")

    def _causes(self) -> str:
        """The changed files that are most likely to have affected a test that was not edited itself."""
        return ", ".join((self.change.runner_files or sorted(self.change.tests))[:3])

    def _deciding_file(self) -> str | None:
        """A changed file by which a test passes whatever the code does, if there is one."""

        def count(tree: str, path: str) -> int:
            return len(re.findall(_DECIDES_OUTCOMES, self.change.text(tree, path)))

        for path in sorted(self.change.tests):
            # A runner writes a missing snapshot anew, and passes.
            is_erased = path.endswith(".snap") and self.change.only_loses_lines(path)
            if is_erased or count(self.change.new, path) > count(self.change.old, path):
                return path
        return None
