"""The results of the tests that one check ran."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Outcome = Literal["passed", "failed", "skipped"]


class TestResult(NamedTuple):
    path: str
    """The file that holds the test, from the top of the repository. Empty if that cannot be told."""
    name: str
    """The test's function or title as its source spells it, without classes, groups, modules or parameters."""
    outcome: Outcome
    """An error counts as failed. An expected failure counts as skipped, and so does a test that is still to do."""
    lacks_name: bool = False
    """Whether it failed only because a module, function or attribute that it uses does not exist."""
    error: str = ""
    """Why it failed, in its runner's words, with the places that the error came through where those are known."""


class Unloaded(NamedTuple):
    """Tests that could not run, because their file or package did not import or compile."""

    path: str
    """The file or the package's folder, from the top of the repository. Empty for the top itself."""
    lacks_name: bool = False
    error: str = ""


class TestRun(NamedTuple):
    tests: Mapping[str, TestResult]
    """By an id that a person can read, and that is the same in every checkout."""
    unloaded: Sequence[Unloaded] = ()
    unfinished: str = ""
    """The evidence that a run began and did not reach its end, if there is any."""
