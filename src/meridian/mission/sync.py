"""`mission sync`, in the conductor: one task's agent takes the mission's whole work onto a newer base."""

import os

from meridian.errors import MeridianError
from meridian.mission import queue, state, tasks
from meridian.mission.branch import Branch
from meridian.mission.plan import Task
from meridian.mission.record import Mission, MissionSpec
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_list
from meridian.spawn import sync
from meridian.spawn.plan import kept
from meridian.spawn.request import Role
from meridian.spawn.running import control, reconcile, waiting
from meridian.spawn.starting import launch
from meridian.spawn.starting.delegation import emit
from meridian.workspace import git, lookup, removal, syncing, versions
from meridian.workspace.work import Work


def carry_out(mission: Mission, spec: MissionSpec, onto: str) -> Spawn | None:
    """Move the work onto the commit `onto`. Returns the spawn that failed, if any; the branch is then unchanged."""
    branch = Branch(mission)
    branch.unlock()
    former, target = branch.work(), branch.target()
    moved, conflicts = syncing.onto(branch.repository, [former], versions.named(branch.repository, onto))
    spawn = None
    if found := author(mission, spec, conflicts):
        task, earlier = found
        _free_worktree(mission, earlier)
        branch.hand_to(earlier, former)
        request = tasks.continued(spec, task, earlier, sync.TASK)._replace(desc=f"sync {mission.id}")
        request = request._replace(checks=queue.final_checks(mission, spec) or request.checks)
        request = request._replace(may_change_tests=changeable_tests(mission))
        started = launch.start(mission.project, request, Role(sync_onto=onto, mission_id=mission.id)).spawn
        emit("notice", text=f"{started.id} brings the work up to date")
        (spawn,) = waiting.wait(mission.project, [started])
        if spawn.status != "succeeded":
            return spawn
        moved = branch.work_of(spawn)[-1]
    elif conflicts:
        raise MeridianError("commits that no task made are in conflict", f"Rebase {mission.branch} by hand.")
    if branch.target() != target or branch.advance(target, former, _as_missions(former, moved)):
        raise MeridianError(f"someone changed {mission.branch} meanwhile", f"Run `meridian mission sync {mission.id}`.")
    if spawn:
        removal.remove_if_merged(mission.project, lookup.name_of(spawn))
    return None


def _free_worktree(mission: Mission, earlier: Spawn) -> None:
    """Make sure that no agent works in the worktree whose files a sync is about to replace."""
    for busy in reconcile.active(mission.project, branch=[earlier.branch]):
        if busy.mission_id != mission.id or busy.task_id:
            raise MeridianError(
                f"{busy.id} is at work on {earlier.branch}", f"Run `meridian spawn wait {busy.id}`, and sync again."
            )
        # It belongs to a sync whose conductor was killed, so nobody would take its result.
        control.cancel(mission.project, busy)


def changeable_tests(mission: Mission) -> list[str]:
    """The tests that any task was allowed to change, since a sync grades the work of all of them."""
    allowed = (as_list(kept(mission.project, spawn).get("may_change_tests")) for spawn in mission.spawns())
    return sorted({str(glob) for globs in allowed for glob in globs})


def _as_missions(former: Work, moved: Work) -> Work:
    return former._replace(base=moved.base, result=moved.result)


def author(mission: Mission, spec: MissionSpec, paths: list[str]) -> tuple[Task, Spawn] | None:
    """The merged task that changed most of `paths`, or else the latest one, with its last spawn."""
    past, project = state.past(mission), mission.project
    top = git.require(project.root, "a mission").top
    wanted = {os.path.relpath(top / path, project.root) for path in paths}

    def share(task: Task) -> tuple[int, int]:
        spawns = past.spawns[task.id]
        changed = {path for each in spawns for path in Folder.of(project, each.id).facts().changed_files or ()}
        return len(changed & wanted), spawns[-1].number

    merged = [task for task in spec.plan().tasks if task.id in past.merged and past.spawns[task.id]]
    task = max(merged, key=share, default=None)
    return (task, past.spawns[task.id][-1]) if task else None
