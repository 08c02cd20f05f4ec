"""Throw a mission's work away."""

from typing import TypedDict

from meridian.errors import MeridianError
from meridian.inbox import dealing
from meridian.ops import _merges
from meridian.ops._merges import Seen
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.spawn.running import control, reconcile, relay
from meridian.store.project import Project


class DiscardedMission(TypedDict):
    mission_id: str
    branch: str


def _text(result: DiscardedMission) -> str:
    return f"Discarded the work of {result['mission_id']}. `meridian spawn diff ID` still shows each task's."


@operation("mission discard", text=_text, tool="mission_discard", relayed=True)
def discard(project: Project, mission_id: MissionId, seen: Seen = None) -> DiscardedMission:
    """Remove a mission's branch, and the worktrees and branches of its tasks."""
    if relay.needed():
        return relay.ask(project, "mission discard", {"mission_id": mission_id, "seen": seen})
    from meridian.mission import record
    from meridian.workspace import lookup, removal

    mission = record.find(project, mission_id)
    spawns = reconcile.current(project, mission.spawns())
    if not all(each.done for each in spawns):
        raise MeridianError(f"{mission.id} is still running", f"Run `meridian mission cancel {mission.id}` first.")
    if spawns:
        control.require_descendant(project, spawns[0])  # The first is its first conductor.
    _merges.require_unchanged(project, mission.id, seen)
    for name in dict.fromkeys([mission.id, *(lookup.name_of(each) for each in spawns if each.branch)]):
        removal.discard(project, name)
    _merges.record_discard(project, dealing.of_mission(project, mission.id))
    return {"mission_id": mission.id, "branch": mission.branch}
