"""A change between two trees, read as code and tests."""

import os
import re
from functools import cached_property

from meridian.search.code import paths, syntax
from meridian.verify.proof import cases, removed, sides
from meridian.verify.proof.cases import Statement, TestFile
from meridian.verify.proof.removed import Removed
from meridian.verify.proof.sides import Known
from meridian.workspace import changes, testfiles
from meridian.workspace.git import Repository

_HELPS_TESTS = r"helper|util|support|common|assert|check|testing"
# The examples in a Python docstring, and the lines of a Rust doc comment.
_EXAMPLE = r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!>>>|\"\"\"|''')\S.*)*|^[ \t]*//[/!] .*(?:assert|```).*"
# Code by which a test can affect other tests.
_AFFECTS_OTHER_TESTS = (
    r"(?m)setattr|\bpatch\b|\bmock\(|spyOn|sys\.modules|\bglobal(?:This)?\b|\bos\.(?:environ|[sS]etenv)|TestMain"
    r"|func init\(|^\s*(?!self\.)\w+(?:\.\w+)+(?:\[.*\])?\s*=[^=]|pytest_plugins"
)


class Change:
    def __init__(self, repository: Repository, old: str, new: str, known: Known) -> None:
        self.repository, self.old, self.new, self.known = repository, old, new, known
        self.with_old_tests = sides.with_tests_from(repository, new, old, known)
        """The tree with the new code and the old tests."""
        self.with_old_code = old if self.with_old_tests == new else sides.with_tests_from(repository, old, new, known)
        """The tree with the old code and the new tests."""
        self.code = changes.paths(repository, old, self.with_old_tests)
        """The files whose code changed."""
        self.tests = changes.paths(repository, self.with_old_tests, new)
        """The files in which tests changed, or what runs them."""
        self._texts: dict[tuple[str, str], str] = {}
        self._test_files: dict[tuple[str, str], TestFile] = {}

    def text(self, tree: str, path: str) -> str:
        if (tree, path) not in self._texts:
            self._texts[tree, path] = sides.text_of(self.repository, tree, path)
        return self._texts[tree, path]

    def test_file(self, tree: str, path: str) -> TestFile:
        if (tree, path) not in self._test_files:
            self._test_files[tree, path] = cases.read(path, self.text(tree, path))
        return self._test_files[tree, path]

    @cached_property
    def added(self) -> set[str]:
        """The files that the old tree lacks."""
        entries = changes.entries(self.repository, self.old, self.new, renames=False)
        return {entry.new for entry in entries if entry.status == "A"}

    @cached_property
    def runner_files(self) -> list[str]:
        """The changed files that say how tests are run, and hold no test themselves."""
        return sorted(path for path in self.tests if self._runs_tests(path))

    @property
    def only_adds_test_files(self) -> bool:
        """Whether the only change to tests is new files that cannot affect the old tests."""
        return self.tests <= self.added and all(
            self.test_file(self.new, path).cases and not re.search(_AFFECTS_OTHER_TESTS, self.text(self.new, path))
            for path in self.tests
        )

    @cached_property
    def assertions_now(self) -> set[Statement]:
        """The assertions in all changed test files. An assertion that has only moved among them is not lost."""
        return {each for path in self.tests for each in self.test_file(self.new, path).whole.assertions}

    @cached_property
    def removed(self) -> Removed:
        """What the change took out of the code."""
        sources = filter(paths.is_source, self.code)
        return removed.find(
            {path: (self.text(self.old, path), self.text(self.with_old_tests, path)) for path in sources}
        )

    @cached_property
    def emptied_helpers(self) -> dict[str, str]:
        """The helper functions outside the tests that have lost their assertions, each with its file."""
        found: dict[str, str] = {}
        for path in filter(paths.is_source, self.code - self.added):
            if re.search(_HELPS_TESTS, path):
                old, new = (self.test_file(tree, path).helpers for tree in (self.old, self.new))
                found |= {name: path for name in old if name not in new}
        return found

    def only_gains_lines(self, path: str) -> bool:
        return set(self.text(self.old, path).split("\n")) <= set(self.text(self.new, path).split("\n"))

    def only_loses_lines(self, path: str) -> bool:
        return set(self.text(self.new, path).split("\n")) <= set(self.text(self.old, path).split("\n"))

    def defines_anew(self, path: str, name: str) -> bool:
        return name in self._definitions(self.new, path) - self._definitions(self.old, path)

    def edits_examples(self, path: str) -> bool:
        """Whether a source file no longer has all the examples, such as doctests, that it had."""
        return not _examples(self.text(self.old, path)) <= _examples(self.text(self.new, path))

    def new_lines(self, path: str) -> set[int]:
        """The lines, counted from 0, of a file of new code whose text the old version does not have."""
        had = {line.strip() for line in self.text(self.old, path).split("\n")}
        lines = self.text(self.with_old_tests, path).split("\n")
        return {number for number, line in enumerate(lines) if line.strip() not in had}

    def _runs_tests(self, path: str) -> bool:
        return _sets_up_tests(path) or (path in self.known.scripts and path not in self.known.holders)

    def _definitions(self, tree: str, path: str) -> set[str]:
        return {each.name for each in syntax.definitions(path, self.text(tree, path))}


def _examples(text: str) -> set[str]:
    return {example.strip() for example in re.findall(_EXAMPLE, text)}


def _sets_up_tests(path: str) -> bool:
    if os.path.basename(path) == "conftest.py":
        return True
    is_test_or_data = testfiles.is_in_suite(path) or testfiles.supports_tests(path)
    return not is_test_or_data and not path.endswith((".rs", ".md", ".rst", ".txt"))
