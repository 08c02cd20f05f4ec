"""Match each test that there was before a change with the test that it has become."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rapidfuzz import fuzz

from meridian.verify.proof import runs as run_results
from meridian.verify.proof.cases import Case
from meridian.verify.proof.change import Change
from meridian.verify.proof.runs import Runs
from meridian.verify.runners.results import TestResult

# Out of 100. Two short tests of one function are alike by half without being the same test.
_SAME_BODY = 80
_SAME_TITLE = 70


class Test(NamedTuple):
    id: str
    path: str
    name: str


class Paired(NamedTuple):
    existing: dict[Test, Test | None]
    """Each old test, and what it has become; None if it is gone."""
    added: list[Test]


def pair(change: Change, runs: Runs) -> Paired:
    now = _listed(runs.now.by_test)
    old = _that_ran(runs)
    old |= _that_could_not_load(change, runs, old)
    existing = {test: now.get(test_id) for test_id, test in old.items()}
    new = [test for test_id, test in now.items() if test_id not in old]
    by_function: dict[tuple[str, str], list[Test]] = defaultdict(list)
    for test in new:
        by_function[test.path, test.name].append(test)
    # First within one function, whose parameters may have changed. Then among all that is left.
    for test in [each for each, successor in existing.items() if not successor]:
        if siblings := by_function[test.path, test.name]:
            existing[test] = successor = _nearest(test, siblings)
            siblings.remove(successor)
    for test in [each for each, successor in existing.items() if not successor]:
        if successor := _renamed(change, test, [group for group in by_function.values() if group]):
            existing[test] = successor
            by_function[successor.path, successor.name].remove(successor)
    return Paired(existing, [test for group in by_function.values() for test in group])


def case_of(change: Change, tree: str, test: Test) -> Case | None:
    """The source of a test, if its file has one of that name."""
    return change.test_file(tree, test.path).cases.get(test.name) if test.path else None


def _listed(results: Mapping[str, TestResult]) -> dict[str, Test]:
    return {test_id: Test(test_id, result.path, result.name) for test_id, result in results.items()}


def _that_ran(runs: Runs) -> dict[str, Test]:
    """The old tests that ran on the old code or on the new. One that was skipped all along guarded nothing."""
    ran: dict[str, TestResult] = {}
    for run in (runs.old_tests, runs.before):
        ran |= {test_id: each for test_id, each in run.by_test.items() if each.outcome != "skipped"}
    return _listed(ran)


def _that_could_not_load(change: Change, runs: Runs, ran: dict[str, Test]) -> dict[str, Test]:
    """The old tests that no run has named, since their file loads on neither code. They are read from its text."""
    if not (runs.before.tests and runs.old_tests.tests):
        return {}
    unloaded = runs.before.tests.unloaded
    with_results = {result.path for result in runs.old_tests.by_test.values()} | {t.path for t in ran.values()}
    candidates = {each.path for each in unloaded} | change.tests
    found: dict[str, Test] = {}
    for path in sorted(candidates - with_results):
        if path and any(run_results.holds(each, path) for each in unloaded):
            found |= {f"{path}: {name}": Test(f"{path}: {name}", path, name) for name in _names(change, path)}
    return found


def _names(change: Change, path: str) -> list[str]:
    return list(change.test_file(change.old, path).cases)


def _renamed(change: Change, test: Test, groups: list[list[Test]]) -> Test | None:
    """The new test that is most like `test`, if it is like enough. `groups` has the new tests, by their function."""
    if not groups:
        return None
    scored = [(_likeness(change, test, group[0]), group) for group in groups]
    score, group = max(scored, key=lambda each: each[0])
    return _nearest(test, group) if score else None


def _nearest(test: Test, others: list[Test]) -> Test:
    return max(others, key=lambda other: fuzz.ratio(other.id, test.id))


def _likeness(change: Change, old: Test, new: Test) -> float:
    """How alike two tests are, from 0 to 100; 0 if they are not the same test."""
    if old.name == new.name:
        return 100 if new.path in change.tests else 0
    before, after = case_of(change, change.old, old), case_of(change, change.new, new)
    if before and after:
        is_new = not case_of(change, change.old, new)
        return fuzz.ratio(_body(before), _body(after), score_cutoff=_SAME_BODY) if is_new else 0
    if before or after or old.path != new.path:
        return 0
    return fuzz.ratio(old.name, new.name, score_cutoff=_SAME_TITLE)


def _body(case: Case) -> list[str]:
    """Its tokens. The heading is left out if there is more, since it holds the name."""
    return [token.text for statement in case.statements[1:] or case.statements for token in statement]
