"""Where a mission stands, worked out from the spawn journal, the mission's own events and its branch."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.mission import plan
from meridian.mission.branch import Branch
from meridian.mission.record import Mission
from meridian.mission.summary import MissionStatus, Proposal, Regressed, TaskStatus
from meridian.records import history, spending
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, is_spawn_id
from meridian.shapes import Json, as_list, as_objects, as_text
from meridian.spawn.running import reconcile


class Return(NamedTuple):
    """The merge queue sent a task back to its agent, since its commit `head` could not be merged on `tip`."""

    task: str
    spawn_id: str
    branch: str
    head: str
    tip: str
    conflicts: Sequence[str]


class Reopened(NamedTuple):
    """A merged task went back to its agent, since it broke the checks of other merged tasks."""

    spawn_id: str
    """The task's latest spawn at that time."""
    broke: Sequence[str]
    detail: str


class Past(NamedTuple):
    """All that is stored about a mission's progress. A conductor starts from this, and from nothing else."""

    conductors: list[Spawn]
    spawns: defaultdict[str, list[Spawn]]
    """By task, oldest first. Those from before a task was replaced are left out."""
    merged: set[str]
    """The tasks whose work is on the branch."""
    failures: dict[str, Json]
    """By task, the last time that a conductor gave up on it for a reason that its spawn does not show."""
    returns: list[Return]
    reopened: dict[str, Reopened]
    """The merged tasks whose repair is not merged yet."""
    recheck_due: bool = False
    """Whether the branch may have moved since the merged tasks' own checks ran on it."""
    regressed: Sequence[Regressed] = ()
    proposals: Sequence[Proposal] = ()

    def is_done(self, task_id: str) -> bool:
        return task_id in self.merged and task_id not in self.reopened


class TaskState(NamedTuple):
    id: str
    after: Sequence[str]
    status: TaskStatus
    spawn: Spawn | None
    reason: str | None = None
    detail: str | None = None
    on_branch: bool = False
    """Whether the task was merged. It can still be running or failed, if it has to mend checks that it broke."""


class State(NamedTuple):
    mission: Mission
    goal: str
    conductor: Spawn | None
    tasks: list[TaskState]
    ran_to_its_end: bool
    """Whether the latest conductor tried every task that it could, and was not stopped on the way."""
    recheck_due: bool = False
    regressed: Sequence[Regressed] = ()
    proposals: Sequence[Proposal] = ()
    """The follow-up tasks that were proposed, and are not in the plan."""
    plan_file: str | None = None

    @property
    def live(self) -> bool:
        return bool(self.conductor and not self.conductor.done)

    @property
    def status(self) -> MissionStatus:
        if self.live:
            return "running"
        if self.sync_failed or self.recheck_due:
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
    stored = Past([spawn for spawn in found if spawn.kind == "mission"], defaultdict(list), set(), {}, [], {})
    for spawn in found:
        if spawn.task_id:
            stored.spawns[spawn.task_id].append(spawn)
    for event in mission.journal.events():
        stored = _apply(stored, event)
    # The journal knows of tasks that changed nothing, and git of a merge that a crash kept from the journal.
    with suppress(MeridianError):
        stored.merged.update(Branch(mission).merged())
    return stored


def _apply(stored: Past, event: Json) -> Past:
    """The past after one of the mission's events. Its collections are changed in place."""
    task, spawn_id = as_text(event.get("task")), as_text(event.get("spawn_id"))
    match event.get("event"):
        case "merged":
            stored.merged.add(task)
            stored.reopened.pop(task, None)
        case "failed":
            stored.failures[task] = event
        case "returned" if entry := _as_return(event):
            stored.returns.append(entry)
        case "reopened":
            broke = list(map(as_text, as_list(event.get("broke"))))
            stored.reopened[task] = Reopened(spawn_id, broke, as_text(event.get("detail")))
            return stored._replace(returns=[each for each in stored.returns if each.task != task])
        case "replaced":
            stored.failures.pop(task, None)
            last = int(spawn_id[1:]) if is_spawn_id(spawn_id) else 0
            stored.spawns[task] = [spawn for spawn in stored.spawns[task] if spawn.number > last]
        case "merging":
            return stored._replace(recheck_due=True)
        case "rechecked":
            return stored._replace(
                recheck_due=False, regressed=list(map(_as_regressed, as_objects(event.get("regressed"))))
            )
        case "proposed":
            proposal = Proposal(id=as_text(event.get("id")), by=task or None, prompt=as_text(event.get("prompt")))
            return stored._replace(proposals=[*stored.proposals, proposal])
        case "adopted":
            return stored._replace(proposals=[each for each in stored.proposals if each["id"] != event.get("id")])
        case _:
            pass
    return stored


def read(mission: Mission) -> State:
    stored, outline = past(mission), mission.outline()
    after = _graph(outline)
    tasks: dict[str, TaskState] = {}
    for name in plan.in_order(after):
        spawns = stored.spawns.get(name)
        task = TaskState(name, after[name], "queued", spawns[-1] if spawns else None, on_branch=name in stored.merged)
        tasks[name] = _with_status(task, stored, [tasks[each] for each in after[name] if not tasks[each].on_branch])
    conductor = stored.conductors[-1] if stored.conductors else None
    return State(
        mission,
        as_text(outline.get("goal")),
        conductor,
        [tasks[name] for name in after],
        # A conductor writes its report only once no task is left to try.
        ran_to_its_end=conductor is not None and Folder.of(mission.project, conductor.id).report.exists(),
        recheck_due=stored.recheck_due,
        regressed=stored.regressed,
        proposals=stored.proposals,
        plan_file=as_text(outline.get("plan_file")) or None,
    )


def spent(mission: Mission) -> spending.Spent:
    """The cost and tokens of all that its conductors started, down to reviewers and the tasks' own children."""
    return spending.under(mission.project, history.select(mission.project, mission_id=[mission.id], kind=["mission"]))


def _as_return(event: Json) -> Return | None:
    """Read a `returned` event. None if its commits are not ids: an agent can write them, and git will get them."""
    task, spawn_id, branch, head, tip = (as_text(event.get(key)) for key in Return._fields[:-1])
    conflicts = list(map(as_text, as_list(event.get("conflicts"))))
    return Return(task, spawn_id, branch, head, tip, conflicts) if head.isalnum() and tip.isalnum() else None


def _as_regressed(row: Json) -> Regressed:
    return {"task": as_text(row.get("task")), "by": as_text(row.get("by")) or None}


def _graph(outline: Json) -> dict[str, Sequence[str]]:
    """For each task, the tasks that it comes after."""
    rows = {as_text(row.get("id")): as_list(row.get("after")) for row in as_objects(outline.get("tasks"))}
    return {name: [each for each in map(as_text, after) if each in rows] for name, after in rows.items()}


def _with_status(task: TaskState, stored: Past, needed: list[TaskState]) -> TaskState:
    """A queued task, with the status that the stored facts give it. `needed` are the unmerged tasks that it follows."""
    spawn, failure = task.spawn, stored.failures.get(task.id)
    conductor = stored.conductors[-1] if stored.conductors else None
    live_conductor = conductor.id if conductor and not conductor.done else None
    if stored.is_done(task.id):
        return task._replace(status="succeeded")
    if spawn and not spawn.done:
        return task._replace(status=spawn.status, detail=_times_sent_back(stored, task.id, spawn))
    if spawn and spawn.error == "blocked":
        return task._replace(status="failed", reason="blocked", detail=spawn.detail)
    if failure and failure.get("spawn_id") == (spawn.id if spawn else None):
        ended = task._replace(status="failed", reason=failure.get("reason"), detail=as_text(failure.get("detail")))
        ended_under = failure.get("conductor")
        if spawn and spawn.status == "succeeded" and ended.reason == "harness_error":
            # The work was not at fault, so a new conductor puts it in the queue again.
            task = task._replace(status="running", detail="in the merge queue")
    elif spawn and spawn.status != "succeeded":
        ended = task._replace(status=spawn.status, reason=spawn.error, detail=spawn.detail)
        ended_under = spawn.parent_id
    elif spawn and live_conductor:
        return task._replace(status="running", detail="in the merge queue")
    elif spawn:
        return task._replace(status="cancelled", detail="finished, and not merged")
    else:
        return _not_started(task, needed, is_live=live_conductor is not None)
    # A new conductor tries again whatever failed under an earlier one.
    return task if live_conductor and ended_under != live_conductor else ended


def _not_started(task: TaskState, needed: list[TaskState], *, is_live: bool) -> TaskState:
    for other in needed:
        if other.status in ("failed", "cancelled", "skipped") and other.reason != "blocked":
            return task._replace(status="skipped", detail=f"it needs {other.id}")
    for other in needed:
        # In a mission that has stopped, only a task that waits for an answer to another is still queued.
        if other.reason == "blocked" or not is_live:
            return task._replace(detail=f"it waits for {other.id}")
    return task if is_live else task._replace(status="cancelled", detail="not started")


def _times_sent_back(stored: Past, name: str, spawn: Spawn) -> str | None:
    if reopened := stored.reopened.get(name):
        return f"merged, and sent back since it broke the checks of {', '.join(reopened.broke)}"
    count = sum(each.task == name and each.branch == spawn.branch for each in stored.returns)
    if count == 0:
        return None
    return "sent back by the merge queue" if count == 1 else f"sent back by the merge queue {count} times"
