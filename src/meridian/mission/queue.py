"""The merge queue's one step: try a finished task on the tip of the branch, and move the branch only if it passes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from meridian import schema
from meridian.config import settings
from meridian.config.sections import checks, worktree
from meridian.errors import MeridianError
from meridian.merge import landing, merging
from meridian.mission.branch import Branch
from meridian.mission.record import Mission, MissionSpec
from meridian.store import locks
from meridian.verify import gate as gates
from meridian.verify.gate import Gate
from meridian.workspace import commits, flaws, pending, replay, subjects, versions
from meridian.workspace.git import Repository
from meridian.workspace.versions import Version
from meridian.workspace.work import Work


class Rejection(NamedTuple):
    reason: Literal["conflict", "checks"]
    detail: str
    base: Version
    """The mission's result, on which the task was tried."""
    conflicts: Sequence[str] = ()


def final_checks(mission: Mission, spec: MissionSpec) -> Sequence[str]:
    """What the mission's work as a whole must pass."""
    return spec.plan().checks or settings.read(mission.project, checks.Settings).commands


def gate(mission: Mission, commands: Sequence[str], *, sandboxed: bool) -> Gate:
    if not commands:
        return Gate()
    needs = settings.read(mission.project, worktree.Settings)
    limit = schema.seconds(settings.read(mission.project, checks.Settings, without=["commands"]).timeout)
    log = mission.folder / "checks.log"
    return Gate(list(dict.fromkeys(commands)), limit, sandboxed, needs.copy, needs.setup, log)


def offer(branch: Branch, task_id: str, series: Sequence[Work], required: Gate) -> Rejection | None:
    """Add a task's work to the mission's, or say why not."""
    repository = branch.repository
    with locks.locked(repository.merge_lock_file(branch.mission.branch)):
        for _ in range(merging.TRIES):
            mission_work, target = branch.work(), branch.target()
            base = mission_work.result
            work = pending.on(repository, series, base.committed, base.tree)
            planned = landing.plan(repository, work, base.committed, base.tree)
            if conflicts := planned.conflicts or flaws.conflict_markers(repository, work):
                return _conflict(base, conflicts)
            tip = base.committed
            if planned.committed != repository.tree_of(tip):
                tip = _commit(repository, work, tip, planned.committed, f"{branch.mission.id}/{task_id}")
            result = versions.make(repository, tip, planned.files)
            if (result.committed, result.tree) == (base.committed, base.tree):
                return None
            checked = gates.check(branch.project, result.id, required) if required.commands else gates.Checked()
            for failed in (each for each in checked.results if not each.passed):
                return Rejection("checks", f"`{failed.command}` failed on the merged result:\n{failed.excerpt}", base)
            # Someone may have committed to the branch meanwhile.
            if branch.target() == target:
                blocked = branch.advance(target, mission_work, mission_work._replace(result=result))
                return _conflict(base, blocked) if blocked else None
    raise MeridianError(f"{branch.mission.branch} moved each time that the checks ran", "Stop committing to it.")


def _conflict(base: Version, conflicts: Sequence[str]) -> Rejection:
    return Rejection("conflict", f"conflict in {', '.join(conflicts[:10])}", base, conflicts)


def _commit(repository: Repository, work: Work, tip: str | None, tree: str, task: str) -> str:
    """The task's one commit, not yet on the branch."""
    own = replay.commits_of(repository, work)
    message = replay.joint_message(own) if own else subjects.in_style(repository, "", tip, tree)
    message = commits.with_trailer(message, commits.TASK, task)
    return commits.write(repository, tree, [tip] if tip else [], message, own[0].author if own else ())
