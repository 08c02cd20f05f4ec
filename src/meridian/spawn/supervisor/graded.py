"""Choose the checks of a spawn that are graded, and start their run on the old code before the agent starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from meridian.process import entry_points, tree
from meridian.process.detach import detach
from meridian.records.folder import Folder
from meridian.spawn.plan import SpawnPlan
from meridian.spawn.supervisor import memo
from meridian.spawn.supervisor.job import Job
from meridian.store.project import Project
from meridian.text import one_line

if TYPE_CHECKING:
    from meridian.verify.gate import Gate


def begin(job: Job) -> None:
    """Run the graded checks on the old code in the background, while the agent works."""
    choose(job)
    if not job.state.graded:
        return
    base = _worktree_base(job) if job.state.worktree else shared_base(job)
    # With the spawn's own tag, the run would be ended along with the agent's processes after its first turn.
    env = os.environ | job.project.variables() | {tree.TAG: f"{job.plan.process_tag}-baseline"}
    detach(entry_points.command("baseline", job.plan.process_tag, base), env, job.folder.supervisor_log)


def choose(job: Job) -> None:
    """Record which checks are graded. A check stays graded, whatever the agent does to its script."""
    level, commands = job.plan.options.proof, job.plan.checks.commands
    if level == "off":
        return
    if not job.state.base:
        if job.plan.checks.grades_all:
            job.warn("its checks are not graded, since git cannot tell what the old code was")
        return
    chosen = list(commands) if job.plan.checks.grades_all else _recognised(job)
    if chosen != list(job.state.graded):
        job.record(memo.GradedChosen(chosen))


def gate(project: Project, plan: SpawnPlan, commands: Sequence[str]) -> "Gate":
    """How to run some of a spawn's checks in a fresh checkout."""
    from meridian.verify.gate import Gate

    log = Folder.of(project, plan.spawn_id).path / "proof.log"
    return Gate(commands, plan.checks.limit, plan.checks.sandboxed, plan.isolation.copy, plan.isolation.setup, log)


def shared_base(job: Job) -> str:
    """The tree that a spawn in a shared checkout is graded against. An earlier try may have bent a test already."""
    assert job.state.base
    from meridian.spawn.admission import continuation
    from meridian.workspace import git

    repository, base = git.require(job.cwd, "a proof"), job.state.base
    for earlier in continuation.unfinished(job.project, job.spawn.id):
        if (began := earlier.facts().base) and began.isalnum():
            base = repository.resolve(f"{began}^{{tree}}") or base
    return base


def _worktree_base(job: Job) -> str:
    from meridian.workspace import git, work

    assert job.state.worktree
    name = job.state.worktree.branch.removeprefix(git.BRANCH_PREFIX)
    return work.series(git.require(job.project.root, "a proof"), name)[-1].base.id


def _recognised(job: Job) -> list[str]:
    """The checks to grade by default: known test runners, in a worktree. Running any other again may cost money."""
    if not job.state.worktree:
        return []
    from meridian.verify import preparing
    from meridian.verify.runners import recognition

    chosen: list[str] = []
    needed = None
    for command in job.plan.checks.commands:
        # The agent of a spawn that this one continues may have changed the worktree's scripts.
        folders: list[Path] = [job.cwd, *([job.project.root] if job.spawn.continues else [])]
        if command in job.state.graded or any(recognition.is_recognised(command, folder) for folder in folders):
            if needed:
                job.warn(f"not graded, since its tests may need `{one_line(needed, 80)}` first; add --proof report")
                return []
            chosen.append(command)
        elif preparing.prepares(command):
            needed = command
    return chosen
