"""Take a spawn over at a terminal."""

import os
from typing import Annotated

from meridian.errors import MeridianError, UsageError
from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.ops._spawns import SpawnDetail
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project


class AttachedSpawn(SpawnDetail):
    """The spawn that holds what was done at the terminal."""

    next_command: str | None


def _text(result: AttachedSpawn) -> str:
    then = f"`{result['next_command']}`" if result["next_command"] else None
    findings = _spawns.labelled(_spawns.findings(result) | {"Next": then})
    return f"{result['spawn_id']} {result['status']}\n{findings}"


@operation("spawn attach", text=_text, exit_code=lambda result: 0 if result["status"] == "succeeded" else 1)
def attach(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn; it is stopped if it still runs", positional=True)],
    model: Annotated[str | None, Arg("Open the task on this model instead", "-m --model", shown="MODEL")] = None,
) -> AttachedSpawn:
    """Take a spawn over: open its session in its harness's own terminal interface, in its worktree.

    When you leave, the work is recorded and checked as a new spawn, which you can merge.
    """
    from meridian.spawn.primary import attach as attaching

    earlier = attaching.latest(project, reconcile.find(project, spawn_id))
    _require_person(earlier)
    if earlier.task_id:
        _require_open_task(project, earlier)
    ended = attaching.run(project, earlier, model)
    return {**_spawns.detail(project, ended), "next_command": _next_command(project, ended)}


def _require_person(spawn: Spawn) -> None:
    in_spawn = bool(os.environ.get("MERIDIAN_SPAWN_ID"))
    if not in_spawn and os.isatty(0) and os.isatty(1):
        return
    if spawn.error == "blocked":
        instead = f'meridian spawn answer {spawn.id} "..."'
    elif spawn.done:
        instead = f'meridian spawn --continue {spawn.id} -p "..."'
    else:
        instead = f'meridian spawn send {spawn.id} "..."'
    raise UsageError(
        f"`spawn attach` opens a session for a person, {'not a spawn' if in_spawn else 'and needs a terminal'}",
        f"Run it in a terminal of your own, or use `{instead}`.",
    )


def _require_open_task(project: Project, spawn: Spawn) -> None:
    """Refuse a spawn whose task has gone to another spawn, is merged, or is in the merge queue."""
    from meridian.mission import record, state

    mission_state = state.read(record.find(project, spawn.mission_id))
    task = next((each for each in mission_state.tasks if each.id == spawn.task_id), None)
    see = f"See `meridian mission show {spawn.mission_id}`."
    if not (task and task.spawn and task.spawn.id == spawn.id):
        raise MeridianError(f"{spawn.id} no longer works on a task of {spawn.mission_id}", see)
    if task.status == "succeeded" or (mission_state.live and spawn.status == "succeeded" and task.status == "running"):
        where = "merged" if task.status == "succeeded" else "in the merge queue"
        raise MeridianError(f"task '{task.id}' of {spawn.mission_id} is already {where}", see)


def _next_command(project: Project, ended: Spawn) -> str | None:
    if ended.status != "succeeded":
        return f"meridian spawn attach {ended.id}"
    if not ended.task_id:
        return f"meridian spawn merge {ended.id}" if ended.branch else None
    from meridian.mission import control, record

    mission = record.find(project, ended.mission_id)
    return f"meridian mission {'wait' if control.tell_conductor(mission) else 'resume'} {mission.id}"
