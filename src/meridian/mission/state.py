"""Where a mission stands: a fold over the spawn journal, the mission's own events and its branch."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.mission import plan
from meridian.mission.branch import Branch
from meridian.mission.record import Mission
from meridian.mission.summary import MissionStatus, TaskStatus
from meridian.records import history, spending
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_objects, as_text
from meridian.spawn import reconcile

NOT_MERGED = "tasks were not merged"
"""How a conductor that ran to its end explains its failure."""


class Return(NamedTuple):
    """A finished task went back to its agent, since `head` could not be merged on `tip`."""

    task: str
    spawn_id: str
    branch: str
    head: str
    tip: str
    conflicts: Sequence[str]


class Past(NamedTuple):
    """What is stored. A conductor starts from this, and from nothing else."""

    conductors: list[Spawn]
    spawns: defaultdict[str, list[Spawn]]
    """By task, oldest first."""
    merged: set[str]
    failures: dict[str, Json]
    """By task, the last time that a conductor gave up on it for a reason that its spawn does not show."""
    returns: list[Return]


class TaskState(NamedTuple):
    id: str
    after: Sequence[str]
    status: TaskStatus
    spawn: Spawn | None
    reason: str | None = None
    detail: str | None = None


class State(NamedTuple):
    mission: Mission
    goal: str
    conductor: Spawn | None
    tasks: list[TaskState]

    @property
    def live(self) -> bool:
        return bool(self.conductor and not self.conductor.done)

    @property
    def status(self) -> MissionStatus:
        if self.live:
            return "running"
        return "succeeded" if self.tasks and all(task.status == "succeeded" for task in self.tasks) else "failed"

    @property
    def failure_reason(self) -> str | None:
        if self.status != "failed":
            return None
        if not self.conductor:
            return "orphaned"
        if self.conductor.error != "harness_error":
            return self.conductor.error
        # The conductor is a spawn, and has no better word for the failures of others.
        return "no_plan" if not self.tasks else "task_failed" if self.ran_to_its_end else "harness_error"

    @property
    def ran_to_its_end(self) -> bool:
        return bool(self.conductor and NOT_MERGED in (self.conductor.detail or ""))


def past(mission: Mission) -> Past:
    found = reconcile.current(mission.project, mission.spawns())
    by_task = defaultdict[str, list[Spawn]](list)
    for spawn in found:
        if spawn.task_id:
            by_task[spawn.task_id].append(spawn)
    # The journal knows of tasks that changed nothing, and git of a merge that a crash kept from the journal.
    merged = {as_text(event.get("task")) for event in mission.events("merged")}
    with suppress(MeridianError):
        merged |= Branch(mission).merged()
    failures = {as_text(event.get("task")): event for event in mission.events("failed")}
    returns = list(filter(None, map(_as_return, mission.events("returned"))))
    return Past([spawn for spawn in found if spawn.kind == "mission"], by_task, merged, failures, returns)


def read(mission: Mission) -> State:
    stored, outline = past(mission), mission.outline()
    after = _graph(outline)
    tasks: dict[str, TaskState] = {}
    for name in plan.in_order(after):
        spawn = next(reversed(stored.spawns.get(name, [])), None)
        blocker = next((each for each in after[name] if tasks[each].status in ("failed", "cancelled", "skipped")), None)
        tasks[name] = TaskState(name, after[name], "queued", spawn)._replace(**_standing(stored, name, spawn, blocker))
    conductor = next(reversed(stored.conductors), None)
    return State(mission, as_text(outline.get("goal")), conductor, [tasks[name] for name in after])


def spent(mission: Mission) -> spending.Spent:
    """By all that its conductors started, down to reviewers and the tasks' own children."""
    return spending.under(mission.project, history.select(mission.project, mission_id=[mission.id], kind=["mission"]))


def _as_return(event: Json) -> Return | None:
    """An agent can write the journal, and the two commits become arguments of git."""
    task, spawn_id, branch, head, tip = (as_text(event.get(key)) for key in Return._fields[:-1])
    conflicts = list(map(as_text, as_list(event.get("conflicts"))))
    return Return(task, spawn_id, branch, head, tip, conflicts) if head.isalnum() and tip.isalnum() else None


def _graph(outline: Json) -> dict[str, Sequence[str]]:
    rows = {as_text(row.get("id")): as_list(row.get("after")) for row in as_objects(outline.get("tasks"))}
    return {name: [each for each in map(as_text, after) if each in rows] for name, after in rows.items()}


def _standing(stored: Past, name: str, spawn: Spawn | None, blocker: str | None) -> Json:
    conductor = next(reversed(stored.conductors), None)
    live, failure = bool(conductor and not conductor.done), stored.failures.get(name, {})
    if name in stored.merged:
        return {"status": "succeeded"}
    if spawn and not spawn.done:
        returns = sum((each.task, each.branch) == (name, spawn.branch) for each in stored.returns)
        return {
            "status": spawn.status,
            "detail": f"sent back by the merge queue{f' {returns} times' * (returns > 1)}" if returns else None,
        }
    if failure and failure.get("spawn_id") == (spawn and spawn.id):
        ending = {"status": "failed", "reason": failure.get("reason"), "detail": as_text(failure.get("detail"))}
        ended_under = failure.get("conductor")
    elif spawn and spawn.status != "succeeded":
        ending, ended_under = {"status": spawn.status, "reason": spawn.error, "detail": spawn.detail}, spawn.parent_id
    elif spawn:
        return {
            "status": "running" if live else "cancelled",
            "detail": "in the merge queue" if live else "finished, and not merged",
        }
    elif blocker:
        return {"status": "skipped", "detail": f"it needs {blocker}"}
    else:
        return {"status": "queued"} if live else {"status": "cancelled", "detail": "not started"}
    # A new conductor tries again whatever failed under an earlier one.
    return {"status": "queued"} if conductor and live and ended_under != conductor.id else ending
