"""Remove worktrees and their branches: when the user discards the work, or once its content is on its target."""

import filecmp
from collections.abc import Collection
from contextlib import suppress

from meridian.errors import MeridianError
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import git, old_work, pending, places, scratch, snapshot, stash, submodules, worktrees
from meridian.workspace import work as works
from meridian.workspace.git import BRANCH_PREFIX, Repository
from meridian.workspace.recording import Recorded
from meridian.workspace.work import Work


def names(project: Project) -> list[str]:
    """The names of all worktrees that have a folder, a branch or a stored work, and of the scratch checkouts."""
    found = {name for folder in places.folders(project) for name in files.names(folder)}
    if main := git.locate(project.root):
        branches = main.run("for-each-ref", "--format=%(refname:lstrip=3)", f"refs/heads/{BRANCH_PREFIX}").split()
        found.update(branches, works.names(main), scratch.names(project, main))
    return sorted(found)


def reason_to_keep(project: Project, name: str) -> str | None:
    """What removing a worktree, its branch and its stored work would lose, if anything."""
    main = git.require(project.root, "a worktree")
    if name.startswith(scratch.PREFIX):
        return f"{name} is in use" if scratch.is_in_use(main, name) else None
    series, repository = old_work.series(project, name), worktrees.find(project, name)
    if not series:
        return f"{repository.top} is not a worktree on a branch of its own" if repository else None
    if series[-1].discarded and not repository:
        return None
    recorded = worktrees.look(project, series[-1])
    if not _is_on_a_target(project, main, [*series[:-1], recorded.work]):
        return f"{recorded.work.branch} has work that is not merged"
    return _unmergeable_part(project, recorded) or _checked_out_by_user(main, recorded.work)


def is_discarded(project: Project, name: str) -> bool:
    return any(work.discarded for work in works.series(git.require(project.root, "a worktree"), name)[-1:])


def _unmergeable_part(project: Project, recorded: Recorded) -> str | None:
    """What a worktree holds that no merge brings, and that exists nowhere else."""
    main, work = git.require(project.root, "a worktree"), recorded.work
    if work.set_aside:
        return f"its agent left commits that are not in its result: {', '.join(each[:10] for each in work.set_aside)}"
    if not (repository := worktrees.find(project, work.name)):
        return None
    if only_here := _not_in_checkout(main, repository, [*recorded.left_out, *recorded.unreadable]):
        return f"{repository.top} has files that git does not merge: {one_line(', '.join(only_here), 200)}"
    if stash.has_own_entries(repository):
        return f"its agent left changes in the stash of {repository.top}"
    return f"{repository.top} has work in a submodule" if submodules.stranded(repository) else None


def remove_if_merged(project: Project, name: str) -> None:
    """Remove a worktree if nothing would be lost. Otherwise, or on an error, it is left for `gc`, which says why."""
    with suppress(MeridianError, OSError):
        if not reason_to_keep(project, name):
            remove(project, name)


def remove(project: Project, name: str) -> None:
    """Delete a worktree, its branch and its stored work."""
    if name.startswith(scratch.PREFIX):
        return scratch.remove(project, name)
    main = git.require(project.root, "a worktree")
    _remove_folder_and_branch(project, main, name)
    works.forget(main, name)
    main.lock_file(f"work-{name}").unlink(missing_ok=True)


def discard(project: Project, name: str) -> None:
    """Delete a worktree and its branch. The stored work stays, for `diff`, until `gc` removes it."""
    main = git.require(project.root, "a worktree")
    if series := old_work.series(project, name):
        work = series[-1]
        if held := _checked_out_by_user(main, work):
            raise MeridianError(held, "Switch to another branch there, and try again.")
        # A folder that git cannot read is one more reason to be rid of it.
        with suppress(MeridianError):
            work = worktrees.look(project, work).work
        works.save(main, work._replace(discarded=True))
    _remove_folder_and_branch(project, main, name)


def _remove_folder_and_branch(project: Project, main: Repository, name: str) -> None:
    for folder in places.folders(project):
        worktrees.delete_folder(main, folder / name)
    main.set_own_ref(f"refs/heads/{BRANCH_PREFIX}{name}", None)
    main.merge_lock_file(BRANCH_PREFIX + name).unlink(missing_ok=True)


def _is_on_a_target(project: Project, main: Repository, series: list[Work]) -> bool:
    # A spawn that undid all that it continued leaves the earlier work to be accounted for.
    while series and series[-1].is_empty:
        series = series[:-1]
    if not series:
        return True
    work = series[-1]
    current = main.branch()
    for branch in sorted({target for each in series for target in each.targets} - {current, work.branch}):
        # A mission keeps its edits to the user's uncommitted files beside its branch.
        theirs = works.series(main, branch.removeprefix(BRANCH_PREFIX)) if branch.startswith(BRANCH_PREFIX) else []
        tip, seen = main.resolve(f"refs/heads/{branch}"), theirs[-1].result.tree if theirs else None
        if (tip or seen) and pending.on(main, series, tip, seen).is_empty:
            return True
    if current == work.branch:
        return False
    return pending.on(main, series, main.resolve("HEAD"), snapshot.tree_of(main, project.root)).is_empty


def _checked_out_by_user(main: Repository, work: Work) -> str | None:
    holder = worktrees.users_checkout_of(main, work.branch)
    return f"{work.branch} is checked out in {holder}" if holder else None


def _not_in_checkout(main: Repository, worktree: Repository, paths: Collection[str]) -> list[str]:
    """Those of a worktree's files that the user's checkout does not have with the same content."""
    _, different, unknown = filecmp.cmpfiles(worktree.top, main.top, paths, shallow=False)
    return sorted([*different, *unknown])
