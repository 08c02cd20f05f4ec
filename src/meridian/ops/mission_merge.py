"""Merge a mission's work into a branch."""

from meridian.errors import MeridianError
from meridian.mission.summary import Regressed
from meridian.ops import _merges
from meridian.ops._merges import Into, MergeResult, Message, MoreChecks, Seen, SkipChecks, Squash
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.records.folder import Folder
from meridian.records.spawn import Grade
from meridian.spawn.running import relay
from meridian.store.project import Project
from meridian.text import one_line


class MergedMission(MergeResult):
    mission_id: str
    missing: list[str]
    """The tasks that are not part of the work."""
    grade: Grade | None
    """The lowest grade of a task that is."""
    regressed: list[Regressed]


def _text(result: MergedMission) -> str:
    said = _merges.text(result["mission_id"], result)
    if result["grade"] and not result["error"]:
        said += f" Lowest grade of a task: {result['grade']}."
    if result["missing"] and not result["error"]:
        said += f" Without these tasks: {one_line(', '.join(result['missing']), 400)}."
    return said


@operation("mission merge", text=_text, tool="mission_merge", exit_code=_merges.exit_code, relayed=True)
def merge(
    project: Project,
    mission_id: MissionId,
    checks: MoreChecks = (),
    squash: Squash = False,
    into: Into = None,
    message: Message = None,
    skip_checks: SkipChecks = (),
    seen: Seen = None,
) -> MergedMission:
    """Merge a mission's work into the current branch, if the mission's checks pass on the merged result."""
    if relay.needed():
        asked = {"mission_id": mission_id, "checks": list(checks), "squash": squash, "into": into, "message": message}
        return relay.ask(project, "mission merge", asked | {"skip_checks": list(skip_checks), "seen": seen})
    from meridian.mission import queue, record, report, state
    from meridian.mission.branch import Branch

    _merges.require_commands(checks)
    mission = record.find(project, mission_id)
    current = state.read(mission)
    if current.live:
        raise MeridianError(f"{mission.id} is still running", f"Run `meridian mission wait {mission.id}` first.")
    gate = queue.final_gate(mission, current.conductor, checks, sandboxed=relay.is_relayed())
    to_mend = f"`meridian mission sync {mission.id}` brings it up to date, and has an agent mend that."
    result = _merges.merge(
        project,
        mission.id,
        [Branch(mission).work()],
        gate,
        squash=squash,
        into=into,
        message=message,
        to_mend=to_mend,
        skip_checks=skip_checks,
        seen=seen,
        record=Folder.of(project, current.conductor.id) if current.conductor else None,
    )
    if current.conductor:
        _merges.record_outcome(project, current.conductor, result)
    for spawn in (task.spawn for task in current.tasks if task.spawn and task.status == "succeeded"):
        if left := Folder.of(project, spawn.id).facts().not_on_branch:
            result["warnings"].append(_merges.unmerged_files_warning(spawn, left))
    missing = [task.id for task in current.tasks if not task.on_branch]
    result["warnings"] += map(report.regression, current.regressed)
    regressed = list(current.regressed)
    return {
        "mission_id": mission.id,
        "missing": missing,
        "grade": report.grade(current),
        "regressed": regressed,
        **result,
    }
