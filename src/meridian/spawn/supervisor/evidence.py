"""Where a spawn works, and what it changed there, according to git and not to its own words."""

import os
from pathlib import Path

from meridian import secrets
from meridian.records import history
from meridian.records.facts import Facts
from meridian.shapes import as_list
from meridian.spawn.supervisor import commands, memo
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.text import one_line
from meridian.workspace import git, snapshot, submodules


def prepare(job: Job) -> Verdict | None:
    """Make the worktree, if there is to be one, and note what the files are before the agent starts."""
    if job.quirks.delegates or job.state.worktree:
        return None
    if not job.plan.isolation.wanted:
        job.record(memo.CheckoutNoted(snapshot.take(job.cwd), _in_submodules(job)))
        return None
    from meridian.workspace import worktrees

    wanted = job.plan.isolation
    if wanted.branch:
        tree = worktrees.reopen(job.project, wanted.branch, copy=wanted.copy)
    else:
        tree = worktrees.create(job.project, job.spawn.id, source=job.cwd, base=wanted.base, copy=wanted.copy)
    job.record(memo.WorktreeMade(str(tree.path), tree.branch, str(tree.cwd), tree.base))
    history.update(job.project, job.spawn.id, branch=tree.branch, worktree=str(tree.path), execution_cwd=str(tree.cwd))
    note = worktrees.set_up_note(tree)
    done = as_list(files.read_json(note).get("done"))
    for command in [each for each in wanted.setup if each not in done]:
        [result] = commands.run(job, [command])
        if not result.passed:
            detail = f"the worktree's set-up command `{command}` failed:\n{result.excerpt}"
            return job.interruption() or Verdict("harness_error", detail, could_not_start=True)
        files.replace_json(note, {"done": (done := [*done, command])})
    return None


def current(job: Job) -> str | None:
    """The tree or commit that holds the work so far."""
    if not job.state.base:
        return None
    if not job.state.worktree:
        return snapshot.take(job.cwd, job.litter)
    from meridian.workspace import worktrees

    path, branch = job.state.worktree
    tree = worktrees.Worktree(Path(path), branch, job.state.base, job.cwd)
    lines = (files.read_text(job.folder.prompt) or "").splitlines()
    task = next((line for line in lines if line.strip() and not line.startswith(("> ", "- ")) and line[-1] != ":"), "")
    return worktrees.commit(tree, job.spawn.id, one_line(job.spawn.desc or task, 72))


def conclude(job: Job) -> Facts:
    """Commit the work of a worktree, whatever the verdict, and store the diff. Returns the facts."""
    base, head = job.state.base, current(job)
    if not (base and head):
        return Facts()
    from meridian.workspace import changes

    found = changes.between(job.cwd, base, head, job.plan.checks.commands)
    if found.diff:
        files.replace(job.folder.diff, secrets.mask(found.diff))
    return Facts(
        base=base,
        head=head,
        changed_files=sorted({*found.files, *_changed_in_submodules(job)}),
        not_on_branch=submodules.stranded(git.require(job.cwd, "a diff")) if job.state.worktree else [],
        tests_touched=_tests_touched(job, base, head) if job.spawn.continues else found.tests_touched,
        shared=not job.state.worktree,
    )


def _changed_in_submodules(job: Job) -> set[str]:
    before, after = job.state.in_submodules, _in_submodules(job)
    return {path for path in {*before, *after} if before.get(path) != after.get(path)}


def _in_submodules(job: Job) -> dict[str, list[int]]:
    if not (repository := git.locate(job.cwd)):
        return {}
    edits = submodules.edits(repository)
    return {os.path.relpath(repository.top / path, job.cwd.resolve()): stamp for path, stamp in edits.items()}


def _tests_touched(job: Job, base: str, head: str) -> list[str]:
    """Checks may pass now only because an earlier try deleted a test."""
    from meridian.spawn import continuation
    from meridian.workspace import changes

    began = continuation.unfinished_since(job.project, git.require(job.cwd, "a diff"), job.spawn.id, base)
    return changes.between(job.cwd, began, head, job.plan.checks.commands).tests_touched
