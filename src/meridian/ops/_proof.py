"""How a spawn's proof is shown, as JSON and as text."""

from typing import TYPE_CHECKING, TypedDict

from meridian.records.spawn import Grade

if TYPE_CHECKING:
    from meridian.records.proof import Proof

_MOST_LINES = 8
# These only say why the grade is `proven`, so one of them is enough in text.
_SUPPORTING = ("fixed", "new_test", "new_name")


class ProofFinding(TypedDict):
    kind: str
    path: str
    detail: str


class ShownProof(TypedDict):
    """Whether passing checks mean anything."""

    grade: Grade
    findings: list[ProofFinding]


def shown(proof: "Proof | None") -> ShownProof | None:
    if not proof:
        return None
    return {
        "grade": proof.grade,
        "findings": [{"kind": each.kind, "path": each.path, "detail": each.detail} for each in proof.findings],
    }


def headline(proof: ShownProof) -> str:
    """The grade, with the number of tests whose expectation was changed."""
    changed = sum(each["kind"] == "changed" for each in proof["findings"])
    if not changed:
        return proof["grade"]
    return f"{proof['grade']}, {changed} {'expectation' if changed == 1 else 'expectations'} changed"


def text(proof: ShownProof | None) -> str | None:
    """The grade, and under it a line for each finding that a reader needs. The gravest come first."""
    if not proof:
        return None
    supporting = [each for each in proof["findings"] if each["kind"] in _SUPPORTING]
    needed = [*(each for each in proof["findings"] if each["kind"] not in _SUPPORTING), *supporting[:1]]
    lines = [f"  {each['kind']}: {each['detail']}" for each in needed[:_MOST_LINES]]
    if more := len(proof["findings"]) - len(lines):
        lines.append(f"  and {more} more, in --json")
    return "\n".join([proof["grade"], *lines])
