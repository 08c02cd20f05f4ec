"""How a spawn is shown in a list, as JSON and as text."""

from collections.abc import Iterable
from typing import TypedDict

from meridian.records.spawn import Spawn, Status
from meridian.text import duration, money, table


class SpawnRow(TypedDict):
    """A spawn in a list."""

    spawn_id: str
    status: Status
    model: str
    duration_secs: float | None
    cost_usd: float | None
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""
    failure_reason: str | None
    agent: str | None
    desc: str | None
    parent_id: str | None
    started_at: str | None


def row(spawn: Spawn) -> SpawnRow:
    return {
        "spawn_id": spawn.id,
        "status": spawn.status,
        "model": spawn.model,
        "duration_secs": spawn.duration_secs,
        "cost_usd": spawn.total_cost_usd,
        "unpriced": int(spawn.unpriced),
        "failure_reason": spawn.error,
        "agent": spawn.agent,
        "desc": spawn.desc,
        "parent_id": spawn.parent_id,
        "started_at": spawn.started_at,
    }


def took(seconds: float | None) -> str | None:
    return None if seconds is None else duration(seconds)


def rows_text(rows: Iterable[SpawnRow]) -> str:
    """A table with one line for each spawn."""
    return table(
        (
            each["spawn_id"],
            _status_with_reason(each),
            each["model"] or None,
            took(each["duration_secs"]),
            money(each["cost_usd"], each["unpriced"]),
            each["desc"] or "",
        )
        for each in rows
    )


def status_word(shown: SpawnRow) -> str:
    """The status as text shows it: a spawn that waits for an answer is not called failed."""
    return "blocked" if shown["failure_reason"] == "blocked" else shown["status"]


def _status_with_reason(shown: SpawnRow) -> str:
    if status_word(shown) == "failed" and shown["failure_reason"]:
        return f"failed ({shown['failure_reason']})"
    return status_word(shown)
