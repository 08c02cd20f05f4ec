"""Judge a change by an examiner's tests. A test counts only if it fails on the old code, and not by its own fault."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.store.project import Project
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.verify.others import errors
from meridian.verify.proof import baseline, cases, proving, runs, sides, trials
from meridian.verify.proof.sides import Known
from meridian.workspace import changes, combine, git, testfiles, versions
from meridian.workspace.git import Repository
from meridian.workspace.versions import Version


class Subject(NamedTuple):
    task: str
    old: Version
    examined: str
    """The tree as the examiner left it."""
    new: str
    """The tree with the change."""
    folder: Path
    """Where the checks run."""


class Marked(NamedTuple):
    """What became of one of the examiner's tests, or of a file or a check whose tests cannot be told apart."""

    test: str
    outcome: Literal["passed", "failed", "set aside"]
    why: str = ""


class _Evidence(NamedTuple):
    """The facts that decide whether a failure is the fault of the change or of the examiner's test."""

    task: str
    paths: Collection[str]
    """The examiner's test files."""
    code: Collection[str]
    """All files that are no tests."""
    written: str
    """The text of the code files that the author changed."""


def mark(project: Project, subject: Subject, gate: Gate, since: float, keep_going: Callable[[], bool]) -> list[Marked]:
    """The outcome of each of the examiner's tests. Empty if the checks run none of them, or could not be set up.

    `since` is when the spawn began, for `baseline.results`.
    """
    main = git.require(project.root, "an examiner")
    old = subject.old
    before = baseline.results(project, old, gate, since, keep_going)
    known = proving.known(subject.folder, before)
    exam = sides.with_tests_from(main, old.tree, subject.examined, known)
    if not (paths := changes.paths(main, old.tree, exam)):
        return []
    on_old = baseline.results(project, versions.make(main, old.committed, exam), gate, since, keep_going)
    on_new = trials.run(project, _with_exam(main, subject, exam, known), old.committed, gate, keep_going)
    listed = git.split(main.run("ls-tree", "-r", "-z", "--name-only", subject.new))
    code = {path for path in listed if not testfiles.is_test(path)} - paths
    changed = sorted(code & changes.paths(main, old.tree, subject.new))
    evidence = _Evidence(subject.task, paths, code, "\n".join(sides.text_of(main, subject.new, p) for p in changed))
    checks = list(zip(before, on_old, on_new, strict=False))
    by_test = [each for each in checks if any(result.tests for result in each)]
    if by_test:
        return [marked for each in by_test for marked in _by_test(*each, evidence)]
    return [marked for each in checks for marked in _by_exit_code(*each, evidence)]


def _with_exam(main: Repository, subject: Subject, exam: str, known: Known) -> str:
    """The new code with the examiner's tests, and with whatever ran the tests before the change.

    The author's edits to other tests stay, since the old ones may not even compile now. Its new test files go, since
    their names may clash with the examiner's.
    """
    old, new = subject.old.tree, subject.new
    kept = [
        path
        for path in changes.paths(main, old, new) - changes.paths(main, old, exam)
        if testfiles.is_in_suite(path)
        and path not in known.scripts
        and os.path.basename(path) != "conftest.py"
        and (main.has_file(old, path) or not cases.read(path, sides.text_of(main, new, path)).cases)
    ]
    return combine.with_files_from(main, sides.with_tests_from(main, new, exam, known), new, kept)


def _by_test(before: CheckResult, on_old: CheckResult, on_new: CheckResult, evidence: _Evidence) -> Iterator[Marked]:
    tests = {test_id: test for run in (on_old, on_new) if run.tests for test_id, test in run.tests.tests.items()}
    unloaded = on_new.tests.unloaded if on_new.tests else ()
    for test_id, test in tests.items():
        was, old, new = (runs.seen(run, test_id, test.path) for run in (before, on_old, on_new))
        is_new = was.status == "absent" or not before.tests
        was_changed = was.status == "passed" and old.status == "failed"
        if (test.path and test.path not in evidence.paths) or not (is_new or was_changed):
            continue
        if not old.fails:
            yield Marked(test_id, "set aside", "it does not fail on the old code")
        elif new.status == "passed":
            yield Marked(test_id, "passed")
        elif new.status == "failed":
            yield _blamed(test_id, test.error, evidence, has_run=True)
        elif new.status == "skipped" and old.status == "unloaded":
            yield Marked(test_id, "set aside", "it is skipped")
        elif new.status != "unloaded":
            yield Marked(test_id, "failed", "it ran on the old code, and did not run to its end on the new")
    for each in unloaded:
        if any(runs.holds(each, path) for path in evidence.paths):
            yield _blamed(each.path or ".", each.error, evidence, has_run=False)


def _by_exit_code(
    before: CheckResult, on_old: CheckResult, on_new: CheckResult, evidence: _Evidence
) -> Sequence[Marked]:
    name = f"`{on_new.command}`"
    if on_old.passed or on_old.exit_code is None:
        return [Marked(name, "set aside", "it does not fail on the old code")]
    if not on_new.passed:
        return [_blamed(name, on_new.excerpt, evidence, has_run=True)]
    if not before.passed:
        return [Marked(name, "set aside", "it passes now, but failed on the old code without the new tests too")]
    return [Marked(name, "passed")]


def _blamed(test: str, error: str, evidence: _Evidence, *, has_run: bool) -> Marked:
    """Decide whether a failure on the new code is the change's or the test's own."""
    if errors.came_through(error, evidence.code):
        return Marked(test, "failed", error)
    if missing := errors.missing_name(error):
        # The author may have put it elsewhere than the examiner guessed, unless the task says where.
        is_elsewhere = errors.mentions(evidence.written, missing.name)
        is_asked = errors.mentions(evidence.task, missing.name)
        if is_asked and (not is_elsewhere or errors.mentions(evidence.task, missing.owner)):
            return Marked(test, "failed", error)
        return Marked(test, "set aside", f"it needs `{missing.name}` where the task does not ask for it: {error}")
    if errors.is_crash(error) or not has_run:
        return Marked(test, "set aside", f"it fails by an error of its own: {error}")
    return Marked(test, "failed", error)
