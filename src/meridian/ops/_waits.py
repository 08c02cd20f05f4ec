"""Run operations for a server. It does their waiting itself, so that it can report progress and give a wait up.

The operation runs once there is nothing left to wait for, so a cancelled call marks no outcome as collected.
"""

from typing import Any

from meridian import secrets
from meridian.mission import record
from meridian.ops import _foreground, spawn_wait
from meridian.ops._foreground import Tick
from meridian.ops._operation import Operation
from meridian.records import history
from meridian.shapes import Json
from meridian.spawn.running import waiting
from meridian.store.project import Project


def call(project: Project, operation: Operation, values: Json, tick: Tick) -> Any:
    """Run any operation on checked values. `tick` is called while it waits, and may raise to end the wait."""
    if values.get("background") is False and not values.get("dry_run"):
        return _spawn_in_foreground(project, operation, values, tick)
    if operation.name == "spawn wait":
        return _wait_for_spawns(project, operation, values, tick)
    if operation.name == "pr follow":
        return operation.call(project, values | {"once": True})  # A call must end.
    if operation.name == "mission wait":
        return _wait_for_mission(project, operation, values, tick)
    return operation.call(project, values)


def _spawn_in_foreground(project: Project, operation: Operation, values: Json, tick: Tick) -> Json:
    started = operation.call(project, values | {"background": True})
    waiting.wait(project, [history.find(project, started["spawn_id"])], tick=tick)
    level = _foreground.verbosity(
        project, values.get("quiet", False), values.get("verbose", False), values.get("stream", False)
    )
    return started | secrets.mask_json(_foreground.attend(project, started["spawn_id"], level))


def _wait_for_spawns(project: Project, operation: Operation, values: Json, tick: Tick) -> Json:
    # The ids are fixed now: `@latest`, or a wait with no ids, may mean other spawns by the end.
    spawns = spawn_wait.chosen(project, values.get("spawn_ids", ()), values.get("spawn_id"))
    ids = [spawn.id for spawn in spawns]
    if waiting.caller() not in ids:  # The operation refuses a wait for the caller itself.
        limit = spawn_wait.time_limit(project, values.get("timeout"))
        waiting.wait(project, spawns, limit, any_one=values.get("any_one", False), tick=tick)
    return operation.call(project, values | {"spawn_ids": ids, "spawn_id": None, "timeout": 0})


def _wait_for_mission(project: Project, operation: Operation, values: Json, tick: Tick) -> Json:
    mission = record.find(project, values["mission_id"])
    callers_mission, _ = record.caller(project)
    if callers_mission != mission.id:  # The operation refuses a wait for the caller's own mission.
        conductors = [each for each in mission.spawns() if each.kind == "mission"]
        waiting.wait(project, conductors, spawn_wait.time_limit(project, values.get("timeout")), tick=tick)
    return operation.call(project, values | {"mission_id": mission.id, "timeout": 0})
