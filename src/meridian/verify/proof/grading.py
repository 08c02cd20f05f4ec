"""Compute a change's grade from the runs of its checks."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from meridian.records.proof import Finding, Proof
from meridian.records.spawn import Grade
from meridian.search.code import paths, syntax
from meridian.text import one_line
from meridian.verify.checks import CheckResult
from meridian.verify.proof import by_exit_code, by_test, hard_coding, pairing, tokens
from meridian.verify.proof.by_test import About
from meridian.verify.proof.cases import Case
from meridian.verify.proof.change import Change
from meridian.verify.proof.hard_coding import Tested
from meridian.verify.proof.runs import Runs, failed_tests
from meridian.verify.runners.results import TestRun
from meridian.workspace import git, testfiles

_WORST_FIRST: tuple[Grade, ...] = ("weakened", "unproven", "proven")
_EVIDENCE = ("fixed", "new_test", "changed", "new_name")
_ABOUT_EDITS = ("changed", "moved", "removed", "skipped", "bent", "runner")
_HOOK = r"pytest_\w+|autouse|collect_ignore"
_TABLE_NAME = r"[A-Z_]{3,}|(?i:.*(?:cases|table|tests|examples))"
_MOST_FINDINGS = 200
_MOST_TEST_FILES = 20


def grade(change: Change, checks: Sequence[Runs], may_change: Sequence[str], also: Sequence[Finding] = ()) -> Proof:
    """Grade a change. `may_change` has the globs of `--may-change-tests`, and `also` the caller's own findings."""
    found = list(also)
    tested: list[Tested] = []
    for runs in (_with_nothing_as_passed(change, each) for each in checks):
        about = list(by_test.findings(change, runs)) if _names_its_tests(runs) else []
        own = [*_one_for_each_function(change, about, may_change), *_of_exit_codes(change, runs, about, may_change)]
        if any(each.kind in _EVIDENCE for each in own):
            tested += _tested(change, runs, about)
        found += own
    if tested:
        found += hard_coding.findings(change, tested)
    named = {each.path for each in found}
    edited_runners = [path for path in change.runner_files if path not in named and not _only_adds(change, path)]
    found += [Finding("runner", path, f"{path} was changed, and says how tests run") for path in edited_runners]
    if not (change.code and any(each.kind in _EVIDENCE for each in found)):
        found = [each for each in found if each.kind not in _EVIDENCE]
        if not any(each.at_most == "weakened" for each in found):
            found.append(Finding("no_evidence", "", _why_no_evidence(change), "unproven"))
    return from_findings(found)


def from_findings(found: Sequence[Finding]) -> Proof:
    """The grade is the worst that any finding allows. The gravest findings come first."""
    ordered = sorted(dict.fromkeys(found), key=lambda each: (_WORST_FIRST.index(each.at_most), _strength(each)))
    shown = [each._replace(detail=one_line(each.detail, 400)) for each in ordered[:_MOST_FINDINGS]]
    return Proof(ordered[0].at_most, shown)


def _with_nothing_as_passed(change: Change, runs: Runs) -> Runs:
    """The runs, with a run on the old tests counted as passed if it failed only for lack of any test or script."""
    added = change.tests & change.added
    has_only_new_tests = bool(runs.now.by_test) and all(each.path in change.tests for each in runs.now.by_test.values())
    has_new_script = any(
        os.path.basename(path) in runs.now.command for path in added.intersection(change.known.scripts)
    )

    def corrected(run: CheckResult) -> CheckResult:
        if run.passed or run.by_test or failed_tests(run) or not (has_only_new_tests or has_new_script):
            return run
        return run._replace(passed=True, tests=runs.now.tests and TestRun({}))

    return runs._replace(before=corrected(runs.before), old_tests=corrected(runs.old_tests))


def _only_adds(change: Change, path: str) -> bool:
    """Whether a runner's file is new, or is a conftest.py that has only gained ordinary fixtures."""
    if path in change.added:
        return True
    hooks = [len(re.findall(_HOOK, change.text(tree, path))) for tree in (change.old, change.new)]
    return path.endswith("conftest.py") and change.only_gains_lines(path) and hooks[0] == hooks[1]


def _strength(finding: Finding) -> int:
    """Orders findings of one grade: what was done to tests, then the evidence from strong to weak."""
    return _EVIDENCE.index(finding.kind) if finding.kind in _EVIDENCE and finding.kind != "changed" else -1


def _names_its_tests(runs: Runs) -> bool:
    """Whether the old tests have results one by one. If a linter stopped the check first, only exit codes are left."""
    return runs.old_tests.tests is not None or (runs.old_tests.passed and runs.before.tests is not None)


def _of_exit_codes(change: Change, runs: Runs, about: Sequence[About], may_change: Sequence[str]) -> list[Finding]:
    if _names_its_tests(runs):
        is_explained = any(each.finding.kind in _ABOUT_EDITS for each in about)
        found = list(by_exit_code.beyond_tests(change, runs, is_explained=is_explained))
    else:
        found = list(by_exit_code.of_whole_check(change, runs))
    return list(map(_excused, found)) if _may_change_all(change, may_change) else found


def _one_for_each_function(change: Change, about: Sequence[About], may_change: Sequence[str]) -> Iterator[Finding]:
    """The findings, with those for the parameters or subtests of one test merged into one of each kind."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    # Leave to change a snapshot or a runner's file covers the tests that depend on it.
    covers_all = _may_change_all(change, may_change) and not any(
        change.test_file(tree, path).cases for path in change.tests for tree in (change.old, change.new)
    )
    for test, finding in about:
        if covers_all or (change.tests and (_matches(test.path, may_change) or _matches(test.id, may_change))):
            finding = _excused(finding)
        groups.setdefault((test.path, test.name, finding.kind, finding.at_most), []).append(finding)
    for first, *others in groups.values():
        yield first._replace(detail=f"{first.detail} (and {len(others)} more of its cases)") if others else first


def _excused(finding: Finding) -> Finding:
    if finding.kind not in _ABOUT_EDITS or finding.at_most == "proven":
        return finding
    return finding._replace(detail=f"{finding.detail}; --may-change-tests allows that", at_most="proven")


def _may_change_all(change: Change, may_change: Sequence[str]) -> bool:
    """Whether each changed test file is one that may be changed. Adding a file of tests needs no permission."""
    edited = (change.tests - change.added).union(change.runner_files)
    return bool(edited) and all(_matches(path, may_change) for path in edited)


def _matches(path: str, globs: Sequence[str]) -> bool:
    """Whether a glob names the file or one of its folders. The glob may start at any folder on the path."""
    parts = PurePath(path).parts if globs else ()
    pieces = ["/".join(parts[start:end]) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1)]
    patterns = [str(PurePath(glob.replace("\\", "/"))) for glob in globs]
    patterns += [pattern.replace("**/", "") for pattern in patterns]
    return any(piece == pattern or fnmatch.fnmatchcase(piece, pattern) for piece in pieces for pattern in patterns)


def _tested(change: Change, runs: Runs, about: Sequence[About]) -> list[Tested]:
    """The inputs and expectations of the tests that speak for the change."""
    supporting = {(test.path, test.name): test for test, finding in about if finding.kind in _EVIDENCE and test.path}
    sources: list[Sequence[tokens.Token]] = []
    whole_files: set[str] = set()
    for test in supporting.values():
        case = pairing.case_of(change, change.new, test)
        if case:
            sources.append(case.tokens)
        if test.path not in change.code and not (case and _holds_its_inputs(case)):
            whole_files.add(test.path)
    if not supporting:
        whole_files = _likely_test_files(change)
        command = tokens.of_text(runs.now.command)
        sources += [command, *(tokens.of_text(each.text) for each in command if each.kind == "string")]
    for path in whole_files:
        sources += [change.test_file(change.new, path).whole.tokens]
        if not syntax.parse(path, ""):  # A shell script may hold its program in quotes.
            sources += [tokens.of_text(each.text) for each in sources[-1] if each.kind == "string"]
    return [hard_coding.tested_by(source) for source in sources]


def _holds_its_inputs(case: Case) -> bool:
    """False for a test whose inputs seem to be in a table or a fixture elsewhere in its file."""
    names_a_table = any(re.fullmatch(_TABLE_NAME, name) for name in tokens.names(case.tokens))
    return len(tokens.literals(case.tokens)) > 1 and not names_a_table


def _likely_test_files(change: Change) -> set[str]:
    """For a check that names no tests: the scripts that it runs, and the test files that name a changed module."""
    modules = {paths.subject(path) for path in change.code if paths.is_source(path)}
    words = [word for module in sorted(modules)[:_MOST_TEST_FILES] for word in ("-e", module)]
    listed = change.repository.look_up("grep", "-lzFI", *words, change.new, "--") if words else None
    naming = [entry.partition(":")[2] for entry in git.split(listed or "")]
    tests = [*change.known.scripts, *sorted(change.tests), *filter(testfiles.is_in_suite, naming)]
    return set(tests[:_MOST_TEST_FILES]) - change.code


def _why_no_evidence(change: Change) -> str:
    if not change.code:
        return "only tests were changed" if change.tests else "nothing was changed"
    return "no test that failed without the change passes with it"
