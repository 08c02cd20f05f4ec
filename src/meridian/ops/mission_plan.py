"""Read a mission's plan, and change one task of it."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, TypedDict

from meridian.errors import MeridianError, NotFound, UsageError
from meridian.mission import control, editing, plan, record
from meridian.ops import mission_edit
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.ops.mission_edit import EditedMission
from meridian.schema import Arg
from meridian.shapes import Json, as_objects
from meridian.store.project import Project
from meridian.text import one_line


class ShownPlan(TypedDict):
    mission_id: str
    keys: Json
    """Those at the top of the plan."""
    tasks: list[Json]
    """The keys that each task has of its own."""
    seen: str
    """For `mission plan change`, which is refused if the plan is another by then."""


@operation("mission plan show", listed=False)
def show(project: Project, mission_id: MissionId) -> ShownPlan:
    """Give the plan that a mission runs."""
    mission = record.find(project, mission_id)
    document = mission.spec().document
    return {
        "mission_id": mission.id,
        "keys": plan.values_of(plan.top(document)),
        "tasks": [plan.values_of(table) for table in as_objects(document.get("task"))],
        "seen": _stamp(document),
    }


@operation("mission plan change", listed=False)
def change(
    project: Project,
    mission_id: MissionId,
    task_id: Annotated[str | None, Arg("The task; else the top of the plan. A new id adds a task", "--task")] = None,
    keys: Annotated[Json | None, Arg("The keys to set; null removes one", "-")] = None,
    drop: Annotated[bool, Arg("Take the task out of the plan")] = False,
    seen: Annotated[str | None, Arg("Refuse if the plan is not the one that gave this stamp", "-")] = None,
) -> EditedMission:
    """Add, change or drop one task of a mission, by the rules of `mission edit`. The rest of the plan stays."""
    mission = record.find(project, mission_id)
    spec = mission.spec()
    if seen is not None and seen != _stamp(spec.document):
        raise editing.changed_meanwhile(mission)
    if "task" not in spec.document:
        raise MeridianError(f"{mission.id} has no plan yet", "Wait for its planner, or resume it.")
    top = plan.top(spec.document) if spec.written is None else spec.written
    tasks = as_objects(spec.document["task"])
    if task_id is not None:
        tasks = _with_task(tasks, task_id.strip(), None if drop else keys or {})
    elif drop:
        raise UsageError("there is no task to drop", "Name one.")
    else:
        top = _updated(top, keys or {})
    path = Path(spec.plan_file) if spec.plan_file else None
    edited = control.edit(mission, top | {"task": tasks}, plan.nowhere, path, based_on=spec.document)
    return mission_edit.shown(mission, edited)


def _with_task(tasks: list[Json], task_id: str, keys: Json | None) -> list[Json]:
    """The tasks, with these keys set in one of them. None drops it."""
    ids = [plan.values_of(table)["id"] for table in tasks]
    if task_id not in ids and keys is None:
        raise NotFound(f"the plan has no task '{one_line(task_id, 80)}'", "Look at the plan again.")
    if task_id not in ids:
        return [*tasks, _updated({"id": task_id}, keys or {})]
    at = ids.index(task_id)
    kept = [] if keys is None else [_updated(tasks[at], keys)]
    return [*tasks[:at], *kept, *tasks[at + 1 :]]


def _updated(table: Json, keys: Json) -> Json:
    return {key: value for key, value in (table | keys).items() if value is not None}


def _stamp(document: Json) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]
