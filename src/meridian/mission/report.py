"""A mission as JSON, and that JSON as a graph or as the closing report."""

import time
from collections import defaultdict

from meridian.mission import plan, state
from meridian.mission.state import State, TaskState
from meridian.mission.summary import MissionSummary, TaskSummary
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import duration, one_line, table

_NO_CHANGE = "no file changed"
_DEEPEST_INDENT = 12
_MOST_NAMED = 30


def summary(stands: State) -> MissionSummary:
    conductor, spent = stands.conductor, state.spent(stands.mission)
    failed = stands.status == "failed"
    return {
        "mission_id": stands.mission.id,
        "status": stands.status,
        "branch": stands.mission.branch,
        "goal": stands.goal,
        "conductor_id": conductor.id if conductor else None,
        "failure_reason": stands.failure_reason,
        "failure_detail": conductor.detail if conductor and failed else None,
        "activity": _planning(stands),
        "cost_usd": spent.cost,
        "tokens": spent.tokens,
        "tasks": [_with_evidence(stands, task, _row(stands, task)) for task in stands.tasks],
    }


def headline(shown: MissionSummary) -> str:
    merged = sum(task["status"] == "succeeded" for task in shown["tasks"])
    count = f"{merged} of {len(shown['tasks'])} tasks merged on {shown['branch']}" if shown["tasks"] else "no plan yet"
    status = shown["status"] + " (cancelled)" * (shown["failure_reason"] == "cancelled")
    return f"{shown['mission_id']} {status}: {count}"


def graph(shown: MissionSummary) -> str:
    """Each task hangs under the last of those that it comes after; any others are named beside it."""
    tasks = {task["id"]: task for task in shown["tasks"]}
    rank = {name: number for number, name in enumerate(plan.in_order({name: t["after"] for name, t in tasks.items()}))}
    under: dict[str | None, list[str]] = defaultdict(list)
    for name, task in tasks.items():
        under[max(task["after"], key=rank.__getitem__, default=None)].append(name)
    rows: list[tuple[object, ...]] = []
    todo: list[tuple[str, str, str, str | None]] = [(name, "", "", None) for name in reversed(under[None])]
    while todo:
        name, lead, rails, parent = todo.pop()
        rows.append((lead + name, tasks[name]["status"], tasks[name]["spawn_id"], _remarks(tasks[name], parent)))
        rails = rails[: _DEEPEST_INDENT * 3]
        for child in reversed(under[name]):
            joint, rail = ("└─ ", "   ") if child == under[name][-1] else ("├─ ", "│  ")
            todo.append((child, rails + joint, rails + rail, name))
    return "\n".join(
        filter(None, [headline(shown), one_line(shown["goal"], 200), shown["activity"], table(rows), *_ending(shown)])
    )


def text(shown: MissionSummary) -> str:
    """What merged, what did not and why, and the cost."""
    merged = [f"{task['id']} ({task['spawn_id']})" for task in shown["tasks"] if task["status"] == "succeeded"]
    more = f" and {len(merged) - _MOST_NAMED} more" * (len(merged) > _MOST_NAMED)
    lines = [headline(shown), *[f"Merged: {', '.join(merged[:_MOST_NAMED])}{more}"] * bool(merged)]
    for label, names in (
        ("No file changed", [task["id"] for task in shown["tasks"] if task["detail"] == _NO_CHANGE]),
        (
            "Tests changed or deleted",
            [f"{path} ({task['id']})" for task in shown["tasks"] for path in task["tests_touched"]],
        ),
        (
            "Left in a worktree, since it is in a submodule",
            [f"{path} ({task['spawn_id']})" for task in shown["tasks"] for path in task["not_on_branch"]],
        ),
    ):
        lines += [f"{label}: {one_line(', '.join(names), 600)}"] * bool(names)
    if missing := [task for task in shown["tasks"] if task["status"] != "succeeded"]:
        # The failures first: a long chain of skipped tasks says nothing more.
        missing.sort(key=lambda task: task["status"] != "failed")
        more = len(missing) - _MOST_NAMED
        lines += ["Not merged:", *map(_missing, missing[:_MOST_NAMED]), *[f"  and {more} more"] * (more > 0)]
    return "\n".join([*lines, *_ending(shown)])


def _planning(stands: State) -> str | None:
    """What the planner is doing, while there are no tasks to show."""
    live = (
        [each for each in stands.mission.spawns() if each.kind != "mission" and not each.done]
        if not stands.tasks
        else []
    )
    return f"the planner is {live[-1].id}: {_activity(stands.mission.project, live[-1])}" if live else None


def _activity(project: Project, spawn: Spawn) -> str:
    """Its model, its time so far, and what it is doing."""
    from meridian.spawn import transcript
    from meridian.spawn.supervisor import state as supervisor_state

    if spawn.status == "queued":
        return f"{spawn.model}, waiting for a slot"
    live = supervisor_state.of(project, spawn) or supervisor_state.State()
    doing = {"checks": "its checks are running", "review": "under review"}.get(live.phase)
    doing = doing or transcript.latest_words(transcript.latest_event(project, spawn))
    so_far = duration(max(0, round(time.time() - live.wall))) if live.wall else None
    failures = sum(each.status == "failed" for each in live.attempts.values())
    attempt = f"attempt {failures + 1}" if failures else None
    return ", ".join(filter(None, [spawn.model, so_far, attempt])) + (f": {one_line(doing, 80)}" if doing else "")


def _row(stands: State, task: TaskState) -> TaskSummary:
    spawn = task.spawn
    return {
        "id": task.id,
        "status": task.status,
        "spawn_id": spawn.id if spawn else None,
        "after": list(task.after),
        "model": spawn.model if spawn else None,
        "branch": spawn.branch if spawn and task.status != "succeeded" else None,
        "failure_reason": task.reason,
        "detail": task.detail,
        "activity": _activity(stands.mission.project, spawn) if spawn and not spawn.done else None,
        "tests_touched": [],
        "not_on_branch": [],
    }


def _with_evidence(stands: State, task: TaskState, row: TaskSummary) -> TaskSummary:
    """Add what a merged task's checks cannot tell: that it did nothing, or changed the tests that judged it."""
    if task.status != "succeeded" or not task.spawn:
        return row
    facts = Folder.of(stands.mission.project, task.spawn.id).facts()
    is_idle = facts.changed_files == [] and not task.spawn.continues
    return {
        **row,
        "detail": _NO_CHANGE if is_idle else row["detail"],
        "tests_touched": list(facts.tests_touched),
        "not_on_branch": list(facts.not_on_branch),
    }


def _remarks(task: TaskSummary, parent: str | None) -> str:
    others = ", ".join(name for name in task["after"] if name != parent)
    why = task["failure_reason"] if task["status"] == "failed" else task["detail"]
    return "; ".join(
        filter(None, [others and f"also after {one_line(others, 80)}", why and one_line(why, 80), task["activity"]])
    )


def _missing(task: TaskSummary) -> str:
    reason = task["failure_reason"] if task["status"] == "failed" else None
    where = f" [{', '.join(filter(None, [task['spawn_id'], task['branch']]))}]" if task["spawn_id"] else ""
    detail = f": {one_line(task['detail'], 400)}" if task["detail"] else ""
    return f"  {task['id']} {task['status']}{f' ({reason})' if reason else ''}{where}{detail}"


def _ending(shown: MissionSummary) -> list[str]:
    name, statuses = shown["mission_id"], {task["status"] for task in shown["tasks"]}
    cost = "none reported" if shown["cost_usd"] is None else f"${shown['cost_usd']:.4f}"
    lines = [f"Cost: {cost}" + f", {shown['tokens']:,} tokens" * bool(shown["tokens"])]
    if shown["failure_detail"] and state.NOT_MERGED not in shown["failure_detail"]:
        lines.insert(0, f"Stopped ({shown['failure_reason']}): {shown['failure_detail']}")
    steps = [
        *[f"`meridian mission resume {name}` tries the rest again"] * (shown["status"] != "succeeded"),
        *[f"`meridian mission merge {name}` brings the branch into your checkout"] * ("succeeded" in statuses),
    ]
    return lines + [f"Next: {'; '.join(steps)}."] * (shown["status"] != "running")
