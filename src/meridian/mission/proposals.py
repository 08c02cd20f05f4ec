"""Follow-up tasks that a mission's tasks propose. None runs until someone adds it to the plan."""

from itertools import count

from meridian import secrets
from meridian.errors import UsageError
from meridian.mission import record, state
from meridian.mission.record import Mission
from meridian.mission.summary import Proposal
from meridian.records import history
from meridian.records.folder import Folder
from meridian.store import files
from meridian.text import one_line

_LONGEST = 4000
_MOST = 200


def add(mission: Mission, prompt: str) -> Proposal:
    """Record a proposal of the caller. The same words again give the same proposal."""
    prompt = prompt.strip()
    if not 0 < len(prompt) <= _LONGEST:
        raise UsageError(f"a proposal must have from 1 to {_LONGEST} characters", "Say what the new task is to do.")
    callers_mission, task = record.caller(mission.project)
    with mission.plan_lock():
        current = state.read(mission)
        if same := next((each for each in current.proposals if each["prompt"] == prompt), None):
            return same
        if len(current.proposals) >= _MOST:
            raise UsageError(f"{mission.id} has {_MOST} proposals already", "Put this one in your report.")
        taken = {*(each.id for each in current.tasks), *(each["id"] for each in current.proposals)}
        name = next(name for number in count(1) if (name := f"follow-up-{number}") not in taken)
        by = task if callers_mission == mission.id else None
        mission.log("proposed", id=name, task=by, prompt=prompt)
        if by:
            _note_for_report(mission, by, f"- {name}: {one_line(secrets.mask(prompt), 600)}\n")
    return {"id": name, "by": by, "prompt": prompt}


def _note_for_report(mission: Mission, task: str, line: str) -> None:
    for spawn in history.select(mission.project, 1, mission_id=[mission.id], task_id=[task]):
        path = Folder.of(mission.project, spawn.id).proposals
        files.replace(path, (files.read_text(path) or "") + line)
