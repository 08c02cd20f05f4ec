"""Merge a mission's branch into the caller's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from meridian.errors import MeridianError
from meridian.ops import _merges
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import relay
from meridian.store.project import Project
from meridian.text import one_line

if TYPE_CHECKING:
    from meridian.mission.record import Mission
    from meridian.workspace.merging import Gate


def _text(result: Json) -> str:
    missing = (
        result["missing"]
        and not result["error"]
        and f" Without these tasks: {one_line(', '.join(result['missing']), 400)}."
    )
    return _merges.text(result["mission_id"], result) + (missing or "")


@operation("mission merge", text=_text, tool="mission_merge", exit_code=_merges.exit_code, relayed=True)
def merge(
    project: Project,
    mission_id: MissionId,
    checks: Annotated[Sequence[str], Arg("A command that must pass too", "--check")] = (),
) -> Json:
    """Merge a mission's branch into the current one, if the mission's checks pass on the merged result."""
    if relay.needed():
        return relay.ask(project, "mission merge", {"mission_id": mission_id, "checks": list(checks)})
    from meridian.mission import record, state
    from meridian.workspace import git, merging

    mission = record.find(project, mission_id)
    stands, target = state.read(mission), git.require(project.checkout, "a merge").branch() or merging.DETACHED
    if stands.live:
        raise MeridianError(f"{mission.id} is still running", f"Run `meridian mission wait {mission.id}` first.")
    if target == mission.branch:
        raise MeridianError(f"{mission.id} has no other branch to go to here", "Check out the one that should get it.")
    message = one_line(f"Merge {mission.branch}: {stands.goal}".removesuffix(": "), 200)
    result = merging.merge(project, mission.branch, target, message, _gate(mission, checks))
    by_hand = f"`git merge {mission.branch}` lets you mend it by hand."
    missing = [task.id for task in stands.tasks if task.status != "succeeded"]
    return {"mission_id": mission.id, "missing": missing} | _merges.result(
        result, mission.id, mission.branch, target, by_hand
    )


def _gate(mission: "Mission", more: Sequence[str]) -> "Gate":
    from meridian.config import settings
    from meridian.config.sections import checks
    from meridian.mission import queue

    charter = mission.charter()
    commands = charter.plan().checks or settings.read(mission.project, checks.Settings).commands
    return queue.gate(mission, [*commands, *more], sandboxed=charter.untrusted or relay.is_relayed())
