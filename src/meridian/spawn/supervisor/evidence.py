"""What a spawn changed, according to git and not to its own words."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from meridian import secrets
from meridian.errors import MeridianError
from meridian.records.facts import Facts
from meridian.spawn.supervisor import memo, reports
from meridian.spawn.supervisor.job import Job
from meridian.store import files
from meridian.text import one_line
from meridian.workspace import git, holding, snapshot, submodules

if TYPE_CHECKING:
    from meridian.workspace.recording import Recorded


def note_checkout(job: Job) -> None:
    """Note what the files of a shared checkout are before the agent starts."""
    base, in_submodules = None, dict[str, list[int]]()
    # An agent can work where git cannot. Its change is then reported as not known.
    with suppress(git.GitError):
        if base := snapshot.take(job.cwd):
            holding.hold(git.require(job.cwd, "a diff"), job.plan.process_tag, base)
            in_submodules = _in_submodules(job)
    job.record(memo.CheckoutNoted(base, in_submodules))


def record(job: Job, *, has_ended: bool = False) -> "Recorded":
    """Store the work in the spawn's worktree as it is now."""
    # A second try, since a killed git would otherwise fail finished work, and leave the user's drafts on its branch.
    with suppress(git.Interrupted):
        return _record(job, has_ended)
    return _record(job, has_ended)


def _record(job: Job, has_ended: bool) -> "Recorded":
    from meridian.workspace import lending, old_work, stash, subjects, worktrees

    assert job.state.worktree
    name = job.state.worktree.branch.removeprefix(git.BRANCH_PREFIX)
    series, worktree = old_work.series(job.project, name, job.state.base), worktrees.find(job.project, name)
    if series and worktree:
        for warning in stash.repair(git.require(job.project.root, "a diff"), worktree, series[-1].result.tree):
            job.warn(warning)
    if has_ended and worktree and (stash.has_own_entries(worktree) or lending.has_stash(worktree)):
        job.warn("it left changes in its stash, and they are not part of its work; `--continue` can have it pop them")
    own_report = reports.latest(job).removeprefix(job.state.kept_reports.get(1, "").strip())
    if job.learned.question:
        subject = subjects.offered_in(own_report)  # The rest of such a report is about the question.
    else:
        subject = subjects.from_report(own_report, files.read_text(job.folder.prompt) or "")
    recorded = worktrees.record(job.project, name, subject, has_ended=has_ended)
    if recorded.put_back:
        named = one_line(", ".join(recorded.put_back), 300)
        job.warn(f"its git commands replaced files that it did not edit, and these were put back: {named}")
    return recorded


def current(job: Job) -> tuple[str | None, str | None]:
    """The trees or commits before and after the spawn's own work so far. None where git could not tell."""
    if job.state.worktree:
        return _own_part(job, record(job))
    return job.state.base, snapshot.take(job.cwd, job.byproducts) if job.state.base else None


def conclude(job: Job, *, has_ended: bool = True) -> Facts:
    """Store the work, whatever the verdict, and its diff. Returns the facts."""
    if job.state.worktree:
        return _of_worktree(job, record(job, has_ended=has_ended))
    if has_ended and job.plan.isolation.wanted and not job.quirks.delegates:
        from meridian.workspace import worktrees

        worktrees.leave_unused(job.project, job.spawn.id, job.plan.isolation.branch)
    try:
        base, head = current(job)
        return _changes(job, base, head)._replace(shared=True) if base and head else Facts()
    finally:
        if has_ended and job.state.base and (repository := git.locate(job.cwd)):
            with suppress(MeridianError):
                holding.release(repository, job.plan.process_tag)


def _of_worktree(job: Job, recorded: "Recorded") -> Facts:
    from meridian.workspace import changes, flaws

    main, work = git.require(job.project.root, "a diff"), recorded.work
    facts = _changes(job, *_own_part(job, recorded))
    if work.base != work.before:
        whole = changes.between(job.project.root, work.base.id, work.result.id)
        files.replace(job.folder.whole_diff, secrets.mask(whole.diff))
    worktree = git.locate(job.cwd) if job.cwd.is_dir() else None
    return facts._replace(
        not_on_branch=sorted({*recorded.left_out, *(submodules.stranded(worktree) if worktree else ())}),
        warnings=flaws.warnings(main, work, recorded.unreadable),
        shared=False,
    )


def _own_part(job: Job, recorded: "Recorded") -> tuple[str, str]:
    from meridian.workspace import pending

    return pending.own_start(git.require(job.project.root, "a diff"), recorded.work), recorded.work.result.id


def _changes(job: Job, base: str, head: str) -> Facts:
    from meridian.workspace import changes

    # A worktree has the project's layout, and its agent may have deleted it.
    folder, checks = job.project.root if job.state.worktree else job.cwd, job.plan.checks.commands
    found = changes.between(folder, base, head, checks)
    if found.diff or job.folder.diff.exists():
        files.replace(job.folder.diff, secrets.mask(found.diff))
    tests_touched = found.tests_touched
    if job.spawn.continues:
        from meridian.spawn.admission import continuation

        # Checks may pass now only because an earlier try deleted a test.
        began = continuation.unfinished_since(job.project, job.spawn.id, base)
        tests_touched = changes.between(folder, began, head, checks).tests_touched
    changed = sorted({*found.files, *_changed_in_submodules(job)})
    return Facts(base=base, head=head, changed_files=changed, tests_touched=tests_touched)


def _changed_in_submodules(job: Job) -> set[str]:
    before, after = job.state.in_submodules, _in_submodules(job)
    return {path for path in {*before, *after} if before.get(path) != after.get(path)}


def _in_submodules(job: Job) -> dict[str, list[int]]:
    if not (repository := git.locate(job.cwd)):
        return {}
    edits = submodules.edits(repository)
    return {os.path.relpath(repository.top / path, job.cwd.resolve()): stamp for path, stamp in edits.items()}
