"""Get a spawn's folder ready before its agent starts: make or reopen its worktree, and set that up."""

from pathlib import Path
from typing import TYPE_CHECKING

from meridian.errors import MeridianError
from meridian.records import history
from meridian.shapes import as_list
from meridian.spawn.supervisor import commands, evidence, memo
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.workspace import git

if TYPE_CHECKING:
    from meridian.workspace.worktrees import Worktree

_SET_UP_NOTE = "meridian-setup.json"
"""In a worktree's git folder: the set-up commands that have succeeded there."""


def prepare(job: Job) -> Verdict | None:
    """Make the worktree, or note the files of a shared checkout. Returns a verdict if the agent cannot start."""
    if job.quirks.delegates or job.state.worktree:
        return None
    try:
        with git.stoppable(lambda: not job.interruption()):
            if not job.plan.isolation.wanted:
                return evidence.note_checkout(job)
            from meridian.workspace import stash

            worktree, conflicts = _open_worktree(job)
            stash.note(git.require(job.project.root, "a worktree"), worktree.repository)
    except git.GitError:
        if stop := job.interruption():
            return stop
        raise
    path, branch, cwd = str(worktree.path), worktree.work.branch, str(worktree.cwd)
    job.record(memo.WorktreeMade(path, branch, cwd, worktree.work.before.id, conflicts))
    history.update(job.project, job.spawn.id, branch=branch, worktree=path, execution_cwd=cwd)
    commands.reproduce_environments(job)
    return _set_up(job, worktree)


def _open_worktree(job: Job) -> "tuple[Worktree, list[str]]":
    """The worktree, and the files that a sync has left in conflict there."""
    from meridian.workspace import old_work, syncing, versions, worktrees
    from meridian.workspace.work import Work

    project, wanted = job.project, job.plan.isolation
    if not wanted.branch:
        made = worktrees.create(
            project, job.spawn.id, source=job.cwd, base=wanted.base, copy=wanted.copy, named=wanted.named
        )
        return made, []
    main, name = git.require(project.root, "a worktree"), wanted.branch.removeprefix(git.BRANCH_PREFIX)
    series = old_work.series(project, name)
    if series and not series[-1].discarded:
        # The user may have edited the worktree since.
        series[-1] = worktrees.record(project, name).work
    elif not wanted.replaced_by:
        raise MeridianError(f"the branch {wanted.branch} no longer exists", "Start a new spawn with --worktree.")
    if wanted.base and wanted.replaced_by:
        base, result = versions.named(main, wanted.base), versions.named(main, wanted.replaced_by)
        number, targets = (series[-1].number, series[-1].targets) if series else (0, ())
        series.append(Work(name, number, job.spawn.id, base, result, result, targets))
    work, conflicts = series[-1], list(wanted.conflicts)
    if wanted.sync_onto:
        work, conflicts = syncing.onto(main, series, versions.named(main, wanted.sync_onto))
    former = next(
        (Path(each.worktree) for each in history.select(project, branch=[wanted.branch]) if each.worktree), None
    )
    copy = [*wanted.copy, *wanted.named]
    return worktrees.reopen(project, work.continued_by(job.spawn.id), copy=copy, former=former), conflicts


def _set_up(job: Job, worktree: "Worktree") -> Verdict | None:
    note = worktree.repository.git_dir / _SET_UP_NOTE
    done = as_list(files.read_json(note).get("done"))
    for command in [each for each in job.plan.isolation.setup if each not in done]:
        [result] = commands.run(job, [command])
        if not result.passed:
            detail = f"the worktree's set-up command `{command}` failed:\n{result.excerpt}"
            return job.interruption() or Verdict("harness_error", detail, could_not_start=True)
        done = [*done, command]
        files.replace_json(note, {"done": done})
    return None
