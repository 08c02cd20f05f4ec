"""Totals, and which models and agents earn their cost."""

from collections import Counter, defaultdict
from typing import Annotated, TypedDict, get_args

from meridian.ops._operation import operation
from meridian.records import history, moments
from meridian.records.folder import Folder
from meridian.records.spawn import Grade, Spawn
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import duration, money, table

_STATUSES = ("succeeded", "failed", "cancelled", "running", "queued")


class GroupStats(TypedDict):
    """The runs of one model or one agent."""

    runs: int
    succeeded: int
    checked: int
    verified: int
    grades: dict[str, int]
    """How many runs were proven, unproven and weakened."""
    pass_rate: float | None
    cost_usd: float
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""
    cost_per_verified_usd: float | None


class SpawnStats(TypedDict):
    total_runs: int
    succeeded: int
    failed: int
    cancelled: int
    running: int
    queued: int
    grades: dict[str, int]
    total_duration_secs: float
    total_cost_usd: float
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""
    models: dict[str, int]
    by_model: dict[str, GroupStats]
    by_agent: dict[str, GroupStats]


def _text(result: SpawnStats) -> str:
    heading = f"{result['total_runs']} spawns"
    if counts := ", ".join(f"{result[status]} {status}" for status in _STATUSES if result[status]):
        heading += f": {counts}"
    cost = money(result["total_cost_usd"], result["unpriced"])
    if result["unpriced"]:
        cost = f"cost {cost}"
    parts = [f"{heading}; {duration(result['total_duration_secs'])}, {cost}"]
    if grades := _grades_text(result["grades"]):
        parts[0] += f"\nProof: {grades}"
    if result["by_model"]:
        parts.append(_groups_text("model", result["by_model"]))
    if result["by_agent"]:
        parts.append(_groups_text("agent", result["by_agent"]))
    return "\n\n".join(parts)


def _grades_text(grades: dict[str, int]) -> str:
    return ", ".join(f"{count} {grade}" for grade, count in grades.items() if count)


def _groups_text(title: str, groups: dict[str, GroupStats]) -> str:
    rows = [
        (
            name,
            group["runs"],
            group["succeeded"],
            group["checked"],
            None if group["pass_rate"] is None else f"{group['pass_rate']:.0%}",
            money(group["cost_usd"], group["unpriced"]),
            money(group["cost_per_verified_usd"], group["unpriced"]) if group["verified"] else None,
            _grades_text(group["grades"]),
        )
        for name, group in groups.items()
    ]
    last = "proof" if any(row[-1] for row in rows) else ""
    return table([(title, "runs", "succeeded", "checked", "pass rate", "cost", "per verified", last), *rows])


@operation("spawn stats", text=_text, tool="spawn_stats")
def stats(
    project: Project,
    session: Annotated[str | None, Arg("Only what this session (c3) started")] = None,
    since: Annotated[str | None, Arg("Only what ran since an age (12h) or a date", shown="TIME")] = None,
) -> SpawnStats:
    """Show totals, and for each model and agent the pass rate and the cost of a verified result.

    A run is checked if it had checks or a review and was not cancelled. The cost of a verified result includes the
    checked runs that failed. A model that had to hand over to a fallback counts one failed run, with what it spent.
    """
    reconcile.active(project)
    total = Counter[str]()
    models: dict[str, Counter[str]] = defaultdict(Counter)
    agents: dict[str, Counter[str]] = defaultdict(Counter)
    where = {"chat_id": [session]} if session else {}
    for spawn in history.since(project, "" if since is None else moments.parse(since, "--since"), **where):
        tally = _tally(spawn)
        total.update(tally)
        if spawn.kind != "child" or spawn.harness == "meridian":
            continue
        if spawn.agent:
            agents[spawn.agent].update(tally)
        replaced = _replaced_models(project, spawn)
        own_cost = tally["nanodollars"] - sum(replaced.values())
        models[spawn.model].update(tally | _cost(own_cost, bool(tally["checked"])))
        was_checked = spawn.verified is not None
        for model, cost in replaced.items():
            models[model].update(_cost(cost, was_checked), runs=1, checked=int(was_checked))
    return {
        "total_runs": total["runs"],
        "succeeded": total["succeeded"],
        "failed": total["failed"],
        "cancelled": total["cancelled"],
        "running": total["running"],
        "queued": total["queued"],
        "grades": _grades(total),
        "total_duration_secs": total["milliseconds"] / 1e3,
        "total_cost_usd": total["nanodollars"] / 1e9,
        "unpriced": total["unpriced"],
        "models": {name: counts["runs"] for name, counts in sorted(models.items())},
        "by_model": {name: _summary(counts) for name, counts in sorted(models.items())},
        "by_agent": {name: _summary(counts) for name, counts in sorted(agents.items())},
    }


def _tally(spawn: Spawn) -> dict[str, int]:
    """What one spawn adds to the counts. Time and money are whole numbers, so that their sums are exact."""
    checked = spawn.verified is not None and spawn.status != "cancelled"
    return {
        "runs": 1,
        spawn.status: 1,
        spawn.grade or "ungraded": 1,
        "milliseconds": round((spawn.duration_secs or 0) * 1e3),
        "checked": int(checked),
        "unpriced": int(spawn.unpriced),
        "verified": int(bool(spawn.verified)),
        **_cost(round((spawn.total_cost_usd or 0) * 1e9), checked),
    }


def _cost(nanodollars: int, checked: bool) -> dict[str, int]:
    return {"nanodollars": nanodollars, "checked_nanodollars": nanodollars if checked else 0}


def _replaced_models(project: Project, spawn: Spawn) -> Counter[str]:
    """The models that handed over to a fallback, each with the nanodollars that it had spent."""
    costs = Counter[str]()
    if not spawn.fell_back:
        return costs
    before = 0
    for attempt in Folder.of(project, spawn.id).facts().attempts:
        so_far = max(before, round((attempt.cost_so_far_usd or 0) * 1e9))
        costs[attempt.model] += so_far - before
        before = so_far
    del costs[spawn.model]
    return costs


def _grades(counts: Counter[str]) -> dict[str, int]:
    return {grade: counts[grade] for grade in get_args(Grade)}


def _summary(counts: Counter[str]) -> GroupStats:
    verified, checked = counts["verified"], counts["checked"]
    return {
        "runs": counts["runs"],
        "succeeded": counts["succeeded"],
        "checked": checked,
        "verified": verified,
        "grades": _grades(counts),
        "pass_rate": round(verified / checked, 4) if checked else None,
        "cost_usd": counts["nanodollars"] / 1e9,
        "unpriced": counts["unpriced"],
        "cost_per_verified_usd": round(counts["checked_nanodollars"] / verified / 1e9, 8) if verified else None,
    }
