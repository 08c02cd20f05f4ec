"""Match each test that there was before a change with the test that it has become."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rapidfuzz import fuzz

from meridian.verify.proof import hard_coding
from meridian.verify.proof import runs as run_results
from meridian.verify.proof.cases import Case
from meridian.verify.proof.change import Change
from meridian.verify.proof.runs import Runs
from meridian.verify.proof.tokens import Token
from meridian.verify.runners.results import TestResult

# Out of 100. Two short tests of one function are alike by half without being the same test.
_SAME_BODY = 80
_SAME_TITLE = 70
_MOST_COMPARED = 200
_STATES_EXPECTATION = r"to[A-Z]|assert|raises|Error|Fatal|it$|test$|\W"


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
    unpaired = set(new)

    def pair_up(key: Callable[[Test], object], choose: Callable[[Test, list[Test]], Test | None]) -> None:
        """Match each unmatched old test with one of the new tests that have the same key, as `choose` picks."""
        alike: dict[object, list[Test]] = defaultdict(list)
        for test in new:
            if test in unpaired:
                alike[key(test)].append(test)
        for test in [each for each, successor in existing.items() if not successor]:
            if (others := alike[key(test)]) and (successor := choose(test, others[:_MOST_COMPARED])):
                existing[test] = successor
                others.remove(successor)
                unpaired.remove(successor)

    def moved(test: Test, others: list[Test]) -> Test | None:
        return _nearest(test, others) if others[0].path in change.tests else None

    pair_up(lambda test: (test.path, test.name), _nearest)
    pair_up(lambda test: (os.path.basename(test.path), test.name), moved)
    pair_up(lambda test: test.name, moved)
    pair_up(lambda test: test.path, lambda test, others: _renamed(change, test, others))
    pair_up(lambda _: None, lambda test, others: _renamed(change, test, others))
    pair_up(lambda test: test.path, lambda test, others: _rewritten(change, runs, test, others))
    return Paired(existing, [test for test in new if test in unpaired])


def case_of(change: Change, tree: str, test: Test) -> Case | None:
    """The source of a test, if its file has one of that name."""
    return change.test_file(tree, test.path).cases.get(test.name) if test.path else None


def _listed(results: Mapping[str, TestResult]) -> dict[str, Test]:
    return {test_id: Test(test_id, result.path, result.name) for test_id, result in results.items()}


def _that_ran(runs: Runs) -> dict[str, Test]:
    """The old tests that ran on the old code or on the new. A test that was always skipped is left out."""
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


def _renamed(change: Change, test: Test, others: list[Test]) -> Test | None:
    """The new test whose text is most like that of `test`, if it is like enough."""
    one_of_each = {(each.path, each.name): each for each in others}.values()
    score, best = max((_likeness(change, test, each), each) for each in one_of_each)
    its_cases = [each for each in others if (each.path, each.name) == (best.path, best.name)]
    return _nearest(test, its_cases) if score else None


def _rewritten(change: Change, runs: Runs, test: Test, others: list[Test]) -> Test | None:
    """A new test that gives the code the same input as `test` did, and fails on the old code."""
    asked = _calls(case_of(change, change.old, test))
    for other in others:
        is_failing = run_results.seen(runs.old_code, other.id, other.path).status == "failed"
        if is_failing and asked and asked <= _calls(case_of(change, change.new, other)):
            return other
    return None


def _calls(case: Case | None) -> set[tuple[str, frozenset[Token]]]:
    """The calls in a test whose arguments are all literals, other than those that state what it expects."""
    found = hard_coding.tested_by(case.tokens).calls if case else {}
    calls = {(name, frozenset(literals)) for name, each in found.items() for literals in each if literals}
    return {(name, literals) for name, literals in calls if not re.match(_STATES_EXPECTATION, name)}


def _nearest(test: Test, others: list[Test]) -> Test:
    return max(others, key=lambda other: fuzz.ratio(other.id, test.id))


def _likeness(change: Change, old: Test, new: Test) -> float:
    """How alike two tests are, from 0 to 100; 0 if they are not the same test."""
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
