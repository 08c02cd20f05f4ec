"""How the table of `--pick best` is shown, as JSON and as text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

from meridian.records.spawn import Grade
from meridian.text import table

if TYPE_CHECKING:
    from meridian.records.race import Standing


class RaceTrial(TypedDict):
    """Another entrant's tests on this one's code."""

    tests_of: str
    outcome: Literal["passed", "failed", "same", "not_comparable"]
    passed: int
    failed: list[str]
    not_counted: list[str]
    """The tests that failed only because they depend on their own author's code."""


class RaceEntrant(TypedDict):
    spawn_id: str
    model: str
    status: str
    grade: Grade | None
    picked: bool
    trials: list[RaceTrial]


def shown(standings: "Sequence[Standing]") -> list[RaceEntrant]:
    return [
        {
            "spawn_id": row.spawn_id,
            "model": row.model,
            "status": row.status,
            "grade": row.grade,
            "picked": row is standings[0] and row.status == "succeeded",
            "trials": [
                {
                    "tests_of": trial.tests_of,
                    "outcome": trial.outcome,
                    "passed": trial.passed,
                    "failed": list(trial.failed),
                    "not_counted": list(trial.not_counted),
                }
                for trial in row.trials
            ],
        }
        for row in standings
    ]


def text(entrants: Sequence[RaceEntrant]) -> str | None:
    """A row for each entrant's code, and a column for each one's tests."""
    if not entrants:
        return None
    columns = [each["spawn_id"] for each in entrants if each["trials"]]
    rows = [["code of", "model", "outcome", *(f"tests of {each}" for each in columns)]]
    for entrant in entrants:
        cells = {trial["tests_of"]: _cell(trial) for trial in entrant["trials"]}
        grade = entrant["grade"] if entrant["status"] == "succeeded" else None
        outcome = grade or entrant["status"]
        rows.append([entrant["spawn_id"], entrant["model"], outcome, *(cells.get(each, "-") for each in columns)])
    heading = f"picked {entrants[0]['spawn_id']}" if entrants[0]["picked"] else "no entrant passed"
    return "\n  ".join([heading, *table(rows).splitlines()])


def _cell(trial: RaceTrial) -> str:
    if trial["outcome"] == "same":
        return "same tests"
    counts = {"FAILED": len(trial["failed"]), "passed": trial["passed"], "not counted": len(trial["not_counted"])}
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "not run"
