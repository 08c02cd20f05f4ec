"""Totals, and which models and agents earn their cost."""

from collections import Counter, defaultdict
from typing import Annotated

from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.shapes import Json, as_number
from meridian.spawn import reconcile
from meridian.store.project import Project
from meridian.text import duration, table

_STATUSES = ("succeeded", "failed", "cancelled", "running", "queued")


def _text(result: Json) -> str:
    counts = ", ".join(f"{result[status]} {status}" for status in _STATUSES if result[status])
    totals = f"{duration(result['total_duration_secs'])}, {_spawns.money(result['total_cost_usd'])}"
    parts = [f"{result['total_runs']} spawns{': ' if counts else ''}{counts}; {totals}"]
    for title, groups in (("model", result["by_model"]), ("agent", result["by_agent"])):
        rows = [
            (
                name,
                g["runs"],
                g["succeeded"],
                g["checked"],
                None if g["pass_rate"] is None else f"{g['pass_rate']:.0%}",
                _spawns.money(g["cost_usd"]),
                _spawns.money(g["cost_per_verified_usd"]),
            )
            for name, g in groups.items()
        ]
        parts += [table([(title, "runs", "succeeded", "checked", "pass rate", "cost", "per verified"), *rows])] * bool(
            rows
        )
    return "\n\n".join(parts)


@operation("spawn stats", text=_text, tool="spawn_stats")
def stats(project: Project, session: Annotated[str | None, Arg("Only what this session (c3) started")] = None) -> Json:
    """Show totals, and for each model and agent the pass rate and the cost of a verified result.

    A run is checked if it had checks or a review and was not cancelled. The cost of a verified result includes the
    checked runs that failed. A model that had to hand over to a fallback counts one failed run, with what it spent.
    """
    reconcile.active(project)
    total = Counter[str]()
    models: dict[str, Counter[str]] = defaultdict(Counter)
    agents: dict[str, Counter[str]] = defaultdict(Counter)
    for spawn in history.each(project, **({"chat_id": [session]} if session else {})):
        total.update(tally := _tally(spawn))
        if spawn.kind == "child" and spawn.harness != "meridian":
            replaced, is_judged = _replaced(project, spawn), spawn.verified is not None
            models[spawn.model].update(tally | _cost(tally["nanodollars"] - sum(replaced.values()), tally["checked"]))
            if spawn.agent:
                agents[spawn.agent].update(tally)
            for model, cost in replaced.items():
                models[model].update(_cost(cost, is_judged), runs=1, checked=int(is_judged))
    return {
        "total_runs": total["runs"],
        **{status: total[status] for status in _STATUSES},
        "total_duration_secs": total["milliseconds"] / 1e3,
        "total_cost_usd": total["nanodollars"] / 1e9,
        "models": {name: counts["runs"] for name, counts in sorted(models.items())},
        "by_model": {name: _summary(counts) for name, counts in sorted(models.items())},
        "by_agent": {name: _summary(counts) for name, counts in sorted(agents.items())},
    }


def _tally(spawn: Spawn) -> dict[str, int]:
    cost, checked = round((spawn.total_cost_usd or 0) * 1e9), spawn.verified is not None and spawn.status != "cancelled"
    return {
        "runs": 1,
        spawn.status: 1,
        "milliseconds": round((spawn.duration_secs or 0) * 1e3),
        "checked": checked,
        "verified": bool(spawn.verified),
        **_cost(cost, checked),
    }


def _cost(nanodollars: int, checked: int) -> dict[str, int]:
    return {"nanodollars": nanodollars, "checked_nanodollars": nanodollars * checked}


def _replaced(project: Project, spawn: Spawn) -> Counter[str]:
    """The models that handed over to a fallback, each with the nanodollars that it had spent."""
    costs, before = Counter[str](), 0
    for attempt in Folder.of(project, spawn.id).facts().attempts if spawn.fell_back else ():
        so_far = max(before, round(as_number(attempt.cost_so_far_usd) * 1e9))
        costs[attempt.model] += so_far - before
        before = so_far
    del costs[spawn.model]
    return costs


def _summary(counts: Counter[str]) -> Json:
    verified, checked = counts["verified"], counts["checked"]
    return {
        "runs": counts["runs"],
        "succeeded": counts["succeeded"],
        "checked": int(checked),
        "verified": int(verified),
        "pass_rate": round(verified / checked, 4) if checked else None,
        "cost_usd": counts["nanodollars"] / 1e9,
        "cost_per_verified_usd": round(counts["checked_nanodollars"] / verified / 1e9, 8) if verified else None,
    }
