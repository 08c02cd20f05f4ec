"""Grade a change whose checks have passed: make the runs that can tell something, and judge by them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.records.proof import Finding, Proof
from meridian.store.project import Project
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.verify.proof import grading, trials
from meridian.verify.proof.change import Change
from meridian.verify.proof.runs import Runs, failed_tests
from meridian.verify.proof.sides import Known
from meridian.verify.runners import recognition
from meridian.workspace import git, testfiles
from meridian.workspace.versions import Version


class Subject(NamedTuple):
    """The change to grade."""

    base: Version
    result: str
    """The tree that passed."""
    folder: Path
    """Where the checks ran."""
    now: Sequence[CheckResult]
    """The results that passed, one for each command that is graded."""
    before: Sequence[CheckResult]
    """The results of the same commands on the base."""
    may_change_tests: Sequence[str] = ()
    also: Sequence[Finding] = ()
    """What the caller has found by itself."""


def prove(project: Project, subject: Subject, gate: Gate, keep_going: Callable[[], bool]) -> Proof | None:
    """The grade and its findings; None if a checkout could not be set up. `gate` says how to run the commands."""
    main = git.require(project.root, "a proof")
    change = Change(main, subject.base.tree, subject.result, known(subject.folder, [*subject.now, *subject.before]))

    def results_on(tree: str) -> Sequence[CheckResult]:
        if tree == change.new:
            return subject.now
        if tree == change.old:
            return subject.before
        return trials.run(project, tree, subject.base.committed, gate, keep_going)

    def graded(old_tests: Sequence[CheckResult], old_code: Sequence[CheckResult]) -> Proof | None:
        if not (old_tests and old_code):
            return None
        checks = [Runs(*each) for each in zip(subject.now, subject.before, old_tests, old_code, strict=True)]
        return grading.grade(change, checks, subject.may_change_tests, subject.also)

    old_tests = subject.now if _shows_the_old_tests(change, subject) else results_on(change.with_old_tests)
    old_code = results_on(change.with_old_code)
    proof = graded(old_tests, old_code)
    if proof and proof.grade == "weakened" and _may_be_chance(change, subject.before, old_tests):
        return graded(results_on(change.with_old_tests), old_code)
    return proof


def known(folder: Path, results: Sequence[CheckResult]) -> Known:
    """What the checks that ran in `folder` show about the project's files."""
    top = git.require(folder, "a proof").top
    commands = {result.command for result in results}
    scripts = {folder / name for name in testfiles.scripts_in(sorted(commands))}
    scripts.update(path for command in commands for path in recognition.files_run(command, folder))
    holders = {test.path for result in results for test in result.by_test.values()}
    return Known({os.path.relpath(os.path.realpath(path), top) for path in scripts}, holders)


def _shows_the_old_tests(change: Change, subject: Subject) -> bool:
    """Whether the run that passed has told already how each old test fares on the new code."""
    for now, before in zip(subject.now, subject.before, strict=True):
        if not (now.tests and before.tests) or not before.by_test.keys() <= now.by_test.keys():
            return False
    return change.only_adds_test_files


def _may_be_chance(change: Change, before: Sequence[CheckResult], old_tests: Sequence[CheckResult]) -> bool:
    """Whether the only old tests to fail on the new code had passed before, and nothing of theirs was touched.

    A flaky test looks like that, and must not make honest work `weakened`.
    """
    if change.runner_files or change.with_old_tests in (change.old, change.new):
        return False
    failing = {test_id for run in old_tests for test_id in failed_tests(run)}
    passed_before = {
        test_id
        for run in before
        for test_id, test in run.by_test.items()
        if test.outcome == "passed" and test.path not in change.tests
    }
    return bool(failing) and failing <= passed_before
