"""Run one entrant's tests on another's code. A test that only its own author could pass is not counted."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

from meridian.records.race import Trial, TrialOutcome
from meridian.search.code import syntax
from meridian.store.project import Project
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.verify.others import errors
from meridian.verify.preparing import prepares
from meridian.verify.proof import sides, trials
from meridian.verify.proof.change import Change
from meridian.verify.runners.results import TestResult

_Outcome = Literal["passed", "failed", "not counted"]
_MOST_NAMED = 50


class Entry(NamedTuple):
    """The work of an entrant that passed its own checks."""

    spawn_id: str
    change: Change
    committed: str | None
    """The commit that it started from."""


def trial(project: Project, task: str, gate: Gate, *, code: Entry, tests: Entry) -> Trial:
    """Run the tests of the entrant `tests` on the code of the entrant `code`."""
    tree = sides.with_tests_from(code.change.repository, code.change.new, tests.change.new, code.change.known)
    if tree == code.change.new:
        return Trial(tests.spawn_id, "same")
    pair = _Pair(task, code.change, tests.change, _private_names(task, tests.change, code.change))
    results = trials.run(project, tree, code.committed, gate)
    outcomes = dict(each for result in results for each in _outcomes(result, pair))
    passed, failed, not_counted = (
        [name for name, outcome in outcomes.items() if outcome == wanted]
        for wanted in ("passed", "failed", "not counted")
    )
    whole: TrialOutcome = "failed" if failed else "passed" if passed else "not_comparable"
    return Trial(tests.spawn_id, whole, len(passed), failed[:_MOST_NAMED], not_counted[:_MOST_NAMED])


class _Pair(NamedTuple):
    task: str
    code: Change
    tests: Change
    private: set[str]
    """The names that only the tests' author could know."""


def _outcomes(result: CheckResult, pair: _Pair) -> Iterator[tuple[str, _Outcome]]:
    name, run = f"`{result.command}`", result.tests
    if not run:
        if not result.passed:
            added = "\n".join(_added_text(pair.tests, pair.tests.new, path) for path in pair.tests.tests)
            yield name, "not counted" if _is_private(result.excerpt, added, pair) else "failed"
        elif not prepares(result.command):
            yield name, "passed"
        return
    for test_id, test in run.tests.items():
        if test.outcome == "passed":
            yield test_id, "passed"
        elif test.outcome == "failed":
            yield test_id, "failed" if _counts(test, pair) else "not counted"
    for each in run.unloaded:
        # Code that does not compile with another's tests may only have chosen other types.
        is_clear = errors.missing_name(each.error) or errors.came_through(each.error, pair.code.code - pair.tests.tests)
        yield each.path or ".", "failed" if is_clear and not _is_private(each.error, "", pair) else "not counted"
    if run.unfinished or result.exit_code is None:
        yield name, "failed"


def _counts(test: TestResult, pair: _Pair) -> bool:
    """Whether a failed test speaks against the code."""
    is_untouched = test.path and test.path not in pair.tests.tests | pair.code.tests
    if is_untouched and not pair.code.runner_files:
        return False  # The code passed it before the other entrant's fixtures or settings came in.
    source = pair.tests.test_file(pair.tests.new, test.path) if test.path else None
    case = source and source.cases.get(test.name)
    return not _is_private(test.error, " ".join(token.text for token in case.tokens) if case else "", pair)


def _is_private(error: str, source: str, pair: _Pair) -> bool:
    """Whether a failure rests on a name or a signature that neither the task nor the old code gave."""
    if errors.is_wrong_call(error) and not errors.came_through(error, pair.code.code):
        return True
    if (missing := errors.missing_name(error)) and not errors.mentions(pair.task, missing.name):
        had_it = pair.code.repository.ask("grep", "-qwF", "-e", missing.name, pair.code.old)
        if missing.name.startswith("_") or not had_it:
            return True
    return not pair.private.isdisjoint(_words(f"{source}\n{error}"))


def _private_names(task: str, own: Change, other: Change) -> set[str]:
    """What a change defines that the task does not name, and that is marked as private or the other change lacks."""
    new: set[str] = set()
    old: set[str] = set()
    for path in own.code:
        text = own.text(own.with_old_tests, path)
        new.update(each.name for each in syntax.definitions(path, text))
        new.update(word for word in _words(text) if re.match(r"_[^\W_]", word))
        if path in own.added:
            new.add(PurePath(path).stem)
    for path in own.code | own.tests:
        old |= _words(own.text(own.old, path))
    shared = {word for path in other.code for word in _words(f"{path} {other.text(other.with_old_tests, path)}")}
    return {name for name in new - old - _words(task) if name.startswith("_") or name not in shared}


def _added_text(change: Change, tree: str, path: str) -> str:
    had = set(change.text(change.old, path).splitlines())
    return "\n".join(line for line in change.text(tree, path).splitlines() if line not in had)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
