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
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_objects, as_text
from meridian.spawn.running import reconcile


class Return(NamedTuple):
    """A finished task went back to its agent, since `head` could not be merged on `tip`."""

    task: str
    spawn_id: str
    branch: str
    head: str
    tip: str
    conflicts: Sequence[str]


class Past(NamedTuple):
    """All that is stored about a mission's progress. A conductor starts from this, and from nothing else."""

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
    ran_to_its_end: bool
    """Whether the latest conductor tried every task that it could, and was not stopped on the way."""

    @property
    def live(self) -> bool:
        return bool(self.conductor and not self.conductor.done)

    @property
    def status(self) -> MissionStatus:
        if self.live:
            return "running"
        if self.sync_failed:
            return "failed"
        return "succeeded" if self.tasks and all(task.status == "succeeded" for task in self.tasks) else "failed"

    @property
    def sync_failed(self) -> bool:
        """Whether the latest conductor was to bring the work up to date, and did not."""
        if not self.conductor or self.conductor.status not in ("failed", "cancelled"):
            return False
        return any(event.get("conductor") == self.conductor.id for event in self.mission.events("sync"))

    @property
    def failure_reason(self) -> str | None:
        if self.status != "failed":
            return None
        if not self.conductor:
            return "orphaned"
        if self.conductor.error != "harness_error":
            return self.conductor.error
        # A spawn's own reasons have no word for the failures of others, so those show as `harness_error`.
        if not self.tasks:
            return "no_plan"
        return "task_failed" if self.ran_to_its_end else "harness_error"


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
    returns = [entry for event in mission.events("returned") if (entry := _as_return(event))]
    return Past([spawn for spawn in found if spawn.kind == "mission"], by_task, merged, failures, returns)


def read(mission: Mission) -> State:
    stored, outline = past(mission), mission.outline()
    after = _graph(outline)
    tasks: dict[str, TaskState] = {}
    for name in plan.in_order(after):
        spawns = stored.spawns.get(name)
        blocker = next((each for each in after[name] if tasks[each].status in ("failed", "cancelled", "skipped")), None)
        tasks[name] = _with_status(
            TaskState(name, after[name], "queued", spawns[-1] if spawns else None), stored, blocker
        )
    conductor = stored.conductors[-1] if stored.conductors else None
    # A conductor writes its report only once no task is left to try.
    has_reported = conductor is not None and Folder.of(mission.project, conductor.id).report.exists()
    return State(mission, as_text(outline.get("goal")), conductor, [tasks[name] for name in after], has_reported)


def spent(mission: Mission) -> spending.Spent:
    """The cost and tokens of all that its conductors started, down to reviewers and the tasks' own children."""
    return spending.under(mission.project, history.select(mission.project, mission_id=[mission.id], kind=["mission"]))


def _as_return(event: Json) -> Return | None:
    """Read a `returned` event. None if its commits are not ids: an agent can write them, and git will get them."""
    task, spawn_id, branch, head, tip = (as_text(event.get(key)) for key in Return._fields[:-1])
    conflicts = list(map(as_text, as_list(event.get("conflicts"))))
    return Return(task, spawn_id, branch, head, tip, conflicts) if head.isalnum() and tip.isalnum() else None


def _graph(outline: Json) -> dict[str, Sequence[str]]:
    """For each task, the tasks that it comes after."""
    rows = {as_text(row.get("id")): as_list(row.get("after")) for row in as_objects(outline.get("tasks"))}
    return {name: [each for each in map(as_text, after) if each in rows] for name, after in rows.items()}


def _with_status(task: TaskState, stored: Past, blocker: str | None) -> TaskState:
    """A queued task, with the status that the stored facts give it. `blocker` is a failed task that it needs."""
    spawn, failure = task.spawn, stored.failures.get(task.id)
    live_conductor = next((each.id for each in stored.conductors[-1:] if not each.done), None)
    if task.id in stored.merged:
        return task._replace(status="succeeded")
    if spawn and not spawn.done:
        return task._replace(status=spawn.status, detail=_times_sent_back(stored, task.id, spawn))
    if failure and failure.get("spawn_id") == (spawn.id if spawn else None):
        ended = task._replace(status="failed", reason=failure.get("reason"), detail=as_text(failure.get("detail")))
        ended_under = failure.get("conductor")
    elif spawn and spawn.status != "succeeded":
        ended = task._replace(status=spawn.status, reason=spawn.error, detail=spawn.detail)
        ended_under = spawn.parent_id
    elif spawn and live_conductor:
        return task._replace(status="running", detail="in the merge queue")
    elif spawn:
        return task._replace(status="cancelled", detail="finished, and not merged")
    elif blocker:
        return task._replace(status="skipped", detail=f"it needs {blocker}")
    else:
        return task if live_conductor else task._replace(status="cancelled", detail="not started")
    # A new conductor tries again whatever failed under an earlier one.
    return task if live_conductor and ended_under != live_conductor else ended


def _times_sent_back(stored: Past, name: str, spawn: Spawn) -> str | None:
    count = sum(each.task == name and each.branch == spawn.branch for each in stored.returns)
    if count == 0:
        return None
    return "sent back by the merge queue" if count == 1 else f"sent back by the merge queue {count} times"
