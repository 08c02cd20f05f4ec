"""A mission as JSON, and that JSON as a graph or as the closing report."""

import time
from collections import Counter, defaultdict

from meridian.mission import plan, state
from meridian.mission.state import State, TaskState
from meridian.mission.summary import MissionSummary, Regressed, TaskSummary
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.spawn import Grade, Spawn
from meridian.spawn import questions
from meridian.store.project import Project
from meridian.text import duration, money, one_line, table

_DEEPEST_INDENT = 12
_MOST_NAMED = 30
_MOST_PROPOSALS = 10
_LOWEST_FIRST: tuple[Grade, ...] = ("weakened", "unproven", "proven")


def summary(current: State) -> MissionSummary:
    conductor, spent = current.conductor, state.spent(current.mission)
    failed = current.status == "failed"
    return {
        "mission_id": current.mission.id,
        "status": current.status,
        "branch": current.mission.branch,
        "goal": current.goal,
        "conductor_id": conductor.id if conductor else None,
        "failure_reason": current.failure_reason,
        "failure_detail": conductor.detail if conductor and failed else None,
        "stopped_early": failed and not current.ran_to_its_end,
        "activity": _planning(current),
        "cost_usd": spent.cost,
        "unpriced": spent.unpriced,
        "tokens": spent.tokens,
        "tasks": [_task_summary(current.mission.project, task) for task in current.tasks],
        "grade": grade(current),
        "regressed": list(current.regressed),
        "proposals": list(current.proposals),
        "plan_file": current.plan_file,
    }


def grade(current: State) -> Grade | None:
    """The lowest grade of a merged task; None if none was graded."""
    grades = {task.spawn.grade for task in current.tasks if task.spawn and task.status == "succeeded"}
    return next((each for each in _LOWEST_FIRST if each in grades), None)


def regression(entry: Regressed) -> str:
    return f"{entry['by'] or 'a commit that no task made'} broke the checks of {entry['task']}"


def headline(shown: MissionSummary) -> str:
    merged = sum(task["status"] == "succeeded" for task in shown["tasks"])
    count = f"{merged} of {len(shown['tasks'])} tasks merged on {shown['branch']}" if shown["tasks"] else "no plan yet"
    status = f"{shown['status']} (cancelled)" if shown["failure_reason"] == "cancelled" else shown["status"]
    if shown["failure_reason"] == "blocked":
        status = "blocked"
    grades = Counter(task["grade"] for task in shown["tasks"] if task["status"] == "succeeded")
    remarks = [f"{grades[each]} {each}" for each in reversed(_LOWEST_FIRST) if grades[each]]
    if shown["regressed"]:
        remarks.append(f"{len(shown['regressed'])} regressed")
    return f"{shown['mission_id']} {status}: {count}" + (f" ({', '.join(remarks)})" if remarks else "")


def graph(shown: MissionSummary) -> str:
    """The mission with its tasks as a tree, for `mission show`."""
    parts = [headline(shown), one_line(shown["goal"], 200), shown["activity"], _tree(shown["tasks"]), *_ending(shown)]
    return "\n".join(part for part in parts if part)


def _tree(summaries: list[TaskSummary]) -> str:
    """The tasks as a tree. Each hangs under the last task that it depends on, with any others named beside it."""
    tasks = {task["id"]: task for task in summaries}
    order = plan.in_order({name: task["after"] for name, task in tasks.items()})
    rank = {name: number for number, name in enumerate(order)}
    children: dict[str | None, list[str]] = defaultdict(list)
    for name, task in tasks.items():
        children[max(task["after"], key=lambda earlier: rank[earlier], default=None)].append(name)
    rows: list[tuple[object, ...]] = []
    # A stack and not recursion, since a chain may have thousands of tasks.
    stack: list[tuple[str, str, str, str | None]] = [(name, "", "", None) for name in reversed(children[None])]
    while stack:
        name, prefix, indent, parent = stack.pop()
        rows.append((prefix + name, _status(tasks[name]), tasks[name]["spawn_id"], _remarks(tasks[name], parent)))
        indent = indent[: _DEEPEST_INDENT * 3]
        for child in reversed(children[name]):
            corner, below = ("└─ ", "   ") if child == children[name][-1] else ("├─ ", "│  ")
            stack.append((child, indent + corner, indent + below, name))
    return table(rows)


def text(shown: MissionSummary) -> str:
    """The closing report: what merged, what did not and why, and the cost."""
    tasks = shown["tasks"]
    return "\n".join([headline(shown), *_merged(tasks), *_cautions(tasks), *_not_merged(tasks), *_ending(shown)])


def _merged(tasks: list[TaskSummary]) -> list[str]:
    names = [f"{task['id']} ({task['spawn_id']})" for task in tasks if task["status"] == "succeeded"]
    if not names:
        return []
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return [f"Merged: {', '.join(names[:_MOST_NAMED])}{more}"]


def _cautions(tasks: list[TaskSummary]) -> list[str]:
    """Lines that warn of merged tasks whose passing checks may mean little, or that left files behind."""
    merged = [task for task in tasks if task["status"] == "succeeded"]
    by_label = {
        "Weakened tests (`meridian spawn show ID` says how)": [
            f"{task['id']} ({task['spawn_id']})" for task in merged if task["grade"] == "weakened"
        ],
        "Unproven": [task["id"] for task in merged if task["grade"] == "unproven"],
        "No file changed": [task["id"] for task in tasks if task["changed_nothing"]],
        "Tests changed or deleted": [
            f"{path} ({task['id']})" for task in tasks if not task["grade"] for path in task["tests_touched"]
        ],
        "Left in a worktree, since it is ignored by git or in a submodule": [
            f"{path} ({task['spawn_id']})" for task in tasks for path in task["not_on_branch"]
        ],
    }
    return [f"{label}: {one_line(', '.join(names), 600)}" for label, names in by_label.items() if names]


def _not_merged(tasks: list[TaskSummary]) -> list[str]:
    missing = [task for task in tasks if task["status"] != "succeeded"]
    if not missing:
        return []
    # The failures come first, since a long chain of skipped tasks says nothing more.
    missing.sort(key=lambda task: task["status"] != "failed")
    lines = ["Not merged:", *(_why_not_merged(task) for task in missing[:_MOST_NAMED])]
    if len(missing) > _MOST_NAMED:
        lines.append(f"  and {len(missing) - _MOST_NAMED} more")
    return lines


def _planning(current: State) -> str | None:
    """What the planner is doing, while there are no tasks to show."""
    if current.tasks:
        return None
    live = [each for each in current.mission.spawns() if each.kind != "mission" and not each.done]
    return f"the planner is {live[-1].id}: {_activity(current.mission.project, live[-1])}" if live else None


def _activity(project: Project, spawn: Spawn) -> str:
    """A running spawn's model, its time so far, and what it is doing."""
    from meridian.spawn.output import transcript
    from meridian.spawn.supervisor import state as supervisor_state

    if spawn.status == "queued":
        return f"{spawn.model}, waiting for a slot"
    if resumes_at := Folder.of(project, spawn.id).resume_time():
        return f"{spawn.model}, waiting for its quota until {resumes_at}"
    live = supervisor_state.of(project, spawn) or supervisor_state.State()
    doing = {"checks": "its checks are running", "review": "under review"}.get(live.phase)
    doing = doing or transcript.latest_words(transcript.latest_event(project, spawn))
    so_far = duration(max(0, round(time.time() - live.wall))) if live.wall else None
    failures = sum(each.status == "failed" for each in live.attempts.values())
    attempt = f"attempt {failures + 1}" if failures else None
    return ", ".join(filter(None, [spawn.model, so_far, attempt])) + (f": {one_line(doing, 80)}" if doing else "")


def _task_summary(project: Project, task: TaskState) -> TaskSummary:
    spawn, is_merged = task.spawn, task.status == "succeeded"
    facts = Folder.of(project, spawn.id).facts() if spawn and is_merged else Facts()
    changed_nothing = spawn is not None and facts.changed_files == [] and not spawn.continues
    return {
        "id": task.id,
        "status": task.status,
        "spawn_id": spawn.id if spawn else None,
        "after": list(task.after),
        "model": spawn.model if spawn else None,
        "branch": spawn.branch if spawn and not is_merged else None,
        "failure_reason": task.reason,
        "detail": "no file changed" if changed_nothing else task.detail,
        "activity": _activity(project, spawn) if spawn and not spawn.done else None,
        "changed_nothing": changed_nothing,
        "tests_touched": list(facts.tests_touched),
        "not_on_branch": list(facts.not_on_branch),
        "grade": spawn.grade if spawn else None,
        "question": questions.text_of(project, spawn) if spawn and task.reason == "blocked" else None,
        "resumes_at": Folder.of(project, spawn.id).resume_time() if spawn and not spawn.done else None,
    }


def _status(task: TaskSummary) -> str:
    return "blocked" if task["failure_reason"] == "blocked" else task["status"]


def _remarks(task: TaskSummary, parent: str | None) -> str:
    remarks: list[str] = []
    if others := [name for name in task["after"] if name != parent]:
        remarks.append(f"also after {one_line(', '.join(others), 80)}")
    if task["status"] == "succeeded" and task["grade"]:
        remarks.append(task["grade"])
    if why := task["question"] or (task["failure_reason"] if task["status"] == "failed" else task["detail"]):
        remarks.append(one_line(why, 80))
    if task["activity"]:
        remarks.append(task["activity"])
    return "; ".join(remarks)


def _why_not_merged(task: TaskSummary) -> str:
    line = f"  {task['id']} {_status(task)}"
    if _status(task) == "failed" and task["failure_reason"]:
        line += f" ({task['failure_reason']})"
    if task["spawn_id"]:
        line += f" [{task['spawn_id']}, {task['branch']}]" if task["branch"] else f" [{task['spawn_id']}]"
    if detail := task["question"] or task["detail"]:
        line += f": {one_line(detail, 400)}"
    return line


def _proposed(shown: MissionSummary) -> list[str]:
    if not (proposals := shown["proposals"]):
        return []
    lines = [f"Proposed follow-ups (add them to the plan, then `meridian mission edit {shown['mission_id']}`):"]
    for each in proposals[:_MOST_PROPOSALS]:
        lines.append(f"  {each['id']}, by {each['by'] or 'the user'}: {one_line(each['prompt'], 300)}")
    if len(proposals) > _MOST_PROPOSALS:
        lines.append(f"  and {len(proposals) - _MOST_PROPOSALS} more, in --json")
    return lines


def _ending(shown: MissionSummary) -> list[str]:
    """The last lines of a report: what broke, what was proposed, why it stopped, its cost, and what to do next."""
    lines: list[str] = []
    if shown["regressed"]:
        lines.append(f"Regressed: {one_line('; '.join(map(regression, shown['regressed'])), 600)}")
    lines += _proposed(shown)
    if shown["stopped_early"] and shown["failure_detail"]:
        lines.append(f"Stopped ({shown['failure_reason']}): {shown['failure_detail']}")
    cost = money(shown["cost_usd"], shown["unpriced"]) or "none reported"
    lines.append(f"Cost: {cost}, {shown['tokens']:,} tokens" if shown["tokens"] else f"Cost: {cost}")
    if shown["status"] == "running":
        return lines
    blocked = [task for task in shown["tasks"] if task["failure_reason"] == "blocked"]
    steps = [f'`meridian spawn answer {task["spawn_id"]} "TEXT"` lets {task["id"]} go on' for task in blocked[:3]]
    only_waits = blocked and all(_status(task) in ("succeeded", "blocked", "queued") for task in shown["tasks"])
    if shown["status"] != "succeeded" and not only_waits:
        steps.append(f"`meridian mission resume {shown['mission_id']}` tries the rest again")
    if any(task["status"] == "succeeded" for task in shown["tasks"]):
        steps.append(f"`meridian mission merge {shown['mission_id']}` brings the branch into your checkout")
    return [*lines, f"Next: {'; '.join(steps)}."]
