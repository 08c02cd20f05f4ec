"""The criteria, their weights, and the sum."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meridian.shapes import Json

WEIGHTS = {
    "no_placeholders": 30,
    "type_check": 30,
    "lint": 25,
    "real_tests": 20,
    "no_unrelated_changes": 15,
    "goal_met": 40,
    "way_of_working": 30,
}


class Finding(NamedTuple):
    passed: bool | None
    """None if the criterion does not apply."""
    evidence: str


def score(found: Mapping[str, Finding], threshold: float, blocking: Sequence[str] = ()) -> Json:
    """A pass needs the goal, no blocking finding, and `threshold` of the weight that applies."""
    applying = sum(WEIGHTS[name] for name, finding in found.items() if finding.passed is not None)
    share = sum(WEIGHTS[name] for name, finding in found.items() if finding.passed) / (applying or 1)
    criteria = [
        {"name": name, "weight": weight, "applies": found[name].passed is not None} | found[name]._asdict()
        for name, weight in WEIGHTS.items()
    ]
    failed = [f"blocking: {each}" for each in blocking]
    for name, weight in WEIGHTS.items():
        if found[name].passed is False and f"{name}: {found[name].evidence}" not in blocking:
            failed.append(f"{name} ({weight}): {found[name].evidence}")
    summary = f"Score {share:.0%}; a pass needs {threshold:.0%}, the goal met and nothing blocking. Failed:"
    return {
        "passed": found["goal_met"].passed is True and share >= threshold and not blocking,
        "score": round(share, 3),
        "threshold": threshold,
        "criteria": criteria,
        "blocking": list(blocking),
        "findings": "\n".join([summary, *failed]) if failed else "",
    }
