"""Operations that wait for spawns. A server does the waiting, so that it can report on it and give it up.

The operation itself runs once there is nothing left to wait for, so a cancelled call marks no outcome as collected.
"""

from collections.abc import Callable
from typing import Any

from meridian import secrets
from meridian.config import settings
from meridian.config.sections import timeouts
from meridian.mission import record
from meridian.ops import _foreground
from meridian.ops._operation import Operation
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.schema import seconds
from meridian.shapes import Json
from meridian.spawn import waiting
from meridian.store.project import Project


def call(project: Project, operation: Operation, values: Json, tick: _foreground.Tick) -> Any:
    """Run any operation on checked values. `tick` is called while it waits, and may raise to end the wait."""
    if values.get("background") is False and not values.get("dry_run"):
        return _in_foreground(project, operation, values, tick)
    if awaited := _AWAITED.get(operation.name):
        spawns, values = awaited(project, values)
        limit = values["timeout"] if "timeout" in values else settings.read(project, timeouts.Settings).wait_minutes
        waiting.wait(project, spawns, seconds(limit), any_one=values.get("any_one", False), tick=tick)
        values |= {"timeout": 0}
    return operation.call(project, values)


def _in_foreground(project: Project, operation: Operation, values: Json, tick: _foreground.Tick) -> Json:
    started = operation.call(project, values | {"background": True})
    waiting.wait(project, [history.find(project, started["spawn_id"])], tick=tick)
    level = _foreground.verbosity(project, *(values.get(key, False) for key in ("quiet", "verbose", "stream")))
    return started | secrets.mask_json(_foreground.attend(project, started["spawn_id"], level))


def _spawns(project: Project, values: Json) -> tuple[list[Spawn], Json]:
    """The ids are fixed now: `@latest`, or a wait with no ids, may mean other spawns by the end."""
    named = [*values.get("spawn_ids", ()), *filter(None, [values.get("spawn_id")])]
    spawns = [history.find(project, name) for name in named] if named else waiting.uncollected(project)
    ids = [spawn.id for spawn in spawns]
    # The operation refuses a wait for the caller itself.
    return [] if waiting.caller() in ids else spawns, values | {"spawn_ids": ids, "spawn_id": None}


def _conductors(project: Project, values: Json) -> tuple[list[Spawn], Json]:
    mission = record.find(project, values["mission_id"])
    own = record.caller(project)[0] == mission.id
    return [] if own else [each for each in mission.spawns() if each.kind == "mission"], values


_AWAITED: dict[str, Callable[[Project, Json], tuple[list[Spawn], Json]]] = {
    "spawn wait": _spawns,
    "mission wait": _conductors,
}
