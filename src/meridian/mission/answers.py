"""Give a blocked task its answer.

The conductor starts the spawn that goes on, so that the spawn has the mission's budget and permission level. The answer
reaches the conductor in the mission's spec, which no agent can write.
"""

import time
from collections.abc import Sequence

from meridian import secrets
from meridian.errors import MeridianError
from meridian.mission import control, record, state
from meridian.mission.record import Answer, Mission
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.shapes import as_text
from meridian.store import locks
from meridian.store.project import Project

_LOOK_AGAIN = 0.05


def answer(project: Project, spawn: Spawn, text: str, may_change_tests: Sequence[str] = ()) -> str:
    """Continue a blocked task, and its mission if that has stopped. Returns the id of the spawn that goes on."""
    mission = record.find(project, spawn.mission_id)
    control.require_outsider(mission, "answer the questions of")
    given = Answer(task=spawn.task_id or "", text=secrets.mask(text), may_change_tests=list(may_change_tests))
    with locks.locked(mission.folder / "resume.flock"):
        with mission.plan_lock():
            _require_blocked(mission, spawn)
            failures = len(_failures(mission, spawn))
            spec = mission.spec()
            mission.save(spec._replace(answers={**spec.answers, spawn.id: given}))
        try:
            return _await_next_spawn(mission, spawn, failures).id
        except MeridianError:
            _withdraw(mission, spawn)
            raise


def _require_blocked(mission: Mission, spawn: Spawn) -> None:
    current = state.read(mission)
    task = next((each for each in current.tasks if each.id == spawn.task_id), None)
    see = f"See `meridian mission show {mission.id}`."
    if not task:
        raise MeridianError(f"{spawn.id} does not work on a task that is in the plan of {mission.id}", see)
    if not task.spawn or task.spawn.id != spawn.id:
        raise MeridianError(f"task '{task.id}' no longer waits for an answer to {spawn.id}", see)
    if current.live and mission.spec().sync_onto:
        raise MeridianError(
            f"{mission.id} is being brought up to date", f"Run `meridian mission wait {mission.id}`, and answer then."
        )


def _await_next_spawn(mission: Mission, asked: Spawn, failures_before: int) -> Spawn:
    """Wait until a conductor has started the task again. If none is at work, start one."""
    has_resumed = False
    while True:
        # This is read before the spawns, since a conductor may start the task and end between the two reads.
        is_conducted = control.is_conducted(mission)
        (latest,) = history.select(mission.project, 1, mission_id=[mission.id], task_id=[asked.task_id])
        if latest.id != asked.id:
            return latest
        if failed := _failures(mission, asked)[failures_before:]:
            raise MeridianError(f"task '{asked.task_id}' could not go on: {failed[-1]}", "Mend that, and answer again.")
        if is_conducted:
            time.sleep(_LOOK_AGAIN)
        elif has_resumed:
            raise MeridianError(
                f"{mission.id} stopped before task '{asked.task_id}' could go on",
                f"See why with `meridian mission show {mission.id}`, and answer again.",
            )
        else:
            control.start_conductor(mission, {})
            has_resumed = True


def _failures(mission: Mission, spawn: Spawn) -> list[str]:
    """The cause of each failure that a conductor has recorded for this spawn."""
    return [as_text(each.get("detail")) for each in mission.events("failed") if each.get("spawn_id") == spawn.id]


def _withdraw(mission: Mission, spawn: Spawn) -> None:
    """Take back the answer to this spawn, so that it can be answered again."""
    with mission.plan_lock():
        spec = mission.spec()
        mission.save(spec._replace(answers={key: value for key, value in spec.answers.items() if key != spawn.id}))
