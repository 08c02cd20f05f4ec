"""The criteria, their weights, and the sum."""

from collections.abc import Mapping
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


def score(found: Mapping[str, Finding], threshold: float) -> Json:
    """A pass needs the goal, and `threshold` of the weight that applies."""
    applying = sum(WEIGHTS[name] for name, finding in found.items() if finding.passed is not None)
    share = sum(WEIGHTS[name] for name, finding in found.items() if finding.passed) / (applying or 1)
    criteria = [
        {"name": name, "weight": weight, "applies": found[name].passed is not None} | found[name]._asdict()
        for name, weight in WEIGHTS.items()
    ]
    failed = [f"{each['name']} ({each['weight']}): {each['evidence']}" for each in criteria if each["passed"] is False]
    summary = f"Score {share:.0%}; a pass needs {threshold:.0%} and the goal met. Failed:"
    return {
        "passed": found["goal_met"].passed is True and share >= threshold,
        "score": round(share, 3),
        "threshold": threshold,
        "criteria": criteria,
        "findings": "\n".join([summary, *failed]) if failed else "",
    }
