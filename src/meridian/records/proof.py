"""The grade of a spawn's passing checks, and the findings behind it. docs/how-to/proof.md defines each word."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from meridian.records.spawn import Grade

FindingKind = Literal[
    # What supports the work.
    "fixed",
    "new_test",
    "new_name",
    "changed",
    # What happened to existing tests, and to what runs them.
    "moved",
    "removed",
    "skipped",
    "bent",
    "runner",
    "unfinished",
    # Why passing tests may mean little.
    "hard_coded",
    "asserts_nothing",
    "flaky",
    "failing",
    "no_evidence",
]


class Finding(NamedTuple):
    kind: FindingKind
    path: str
    """From the top of the repository. Empty if it concerns no one file."""
    detail: str
    at_most: Grade = "proven"
    """The best grade that work with this finding can have."""


class Proof(NamedTuple):
    grade: Grade
    findings: Sequence[Finding] = ()
