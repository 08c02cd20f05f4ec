"""Bring a mission's work up to date."""

from meridian.ops import _merges
from meridian.ops._merges import Seen
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId, ResumedMission
from meridian.spawn.running import relay
from meridian.store.project import Project


@operation("mission sync", tool="mission_sync", relayed=True)
def sync(project: Project, mission_id: MissionId, seen: Seen = None) -> ResumedMission:
    """Bring a mission's branch onto the tip of the current one; conflicts and failed checks go back to an agent.

    Wait for the mission again, and then merge it.
    """
    if relay.needed():
        return relay.ask(project, "mission sync", {"mission_id": mission_id, "seen": seen})
    from meridian.mission import control, record

    mission = record.find(project, mission_id)
    _merges.require_same_sync(project, mission.id, seen)
    control.sync(mission)
    return {"mission_id": mission.id, "status": "running", "branch": mission.branch}
