"""What speaks for or against a mission's work."""

from typing import TypedDict, cast

from meridian.mission import record, state
from meridian.ops import _proof
from meridian.ops._operation import operation
from meridian.ops._proof import ShownProof
from meridian.ops._spawns import CheckResult, Review, check_results
from meridian.ops.mission import MissionId
from meridian.records.folder import Folder
from meridian.store.project import Project


class TaskEvidence(TypedDict):
    id: str
    spawn_id: str
    proof: ShownProof | None
    checks: list[CheckResult]
    review: Review | None


class MissionEvidence(TypedDict):
    checks: list[CheckResult]
    """The mission's own checks, once they have passed on its whole work."""
    tasks: list[TaskEvidence]
    """Those whose work is on the mission's branch."""


@operation("mission evidence", listed=False)
def evidence(project: Project, mission_id: MissionId) -> MissionEvidence:
    """Give a mission's checks, and the proof, checks and review of each task that it has merged."""
    current = state.read(record.find(project, mission_id))
    checks = check_results(Folder.of(project, current.conductor.id).facts()) if current.conductor else []
    tasks = [_of_task(project, task.id, task.spawn.id) for task in current.tasks if task.on_branch and task.spawn]
    return {"checks": checks, "tasks": tasks}


def _of_task(project: Project, task_id: str, spawn_id: str) -> TaskEvidence:
    facts = Folder.of(project, spawn_id).facts()
    return {
        "id": task_id,
        "spawn_id": spawn_id,
        "proof": _proof.shown(facts.proof),
        "checks": check_results(facts),
        "review": cast(Review, facts.review) or None,
    }
