"""Find out, by comparing content, how much of a spawn's work a branch has already."""

import os
from collections.abc import Sequence

from meridian.workspace import changes, combine, commits, versions
from meridian.workspace.git import Repository
from meridian.workspace.versions import Version
from meridian.workspace.work import Work

# How many commits are searched for one that had the work before later ones changed it.
_MOST_COMMITS_SEARCHED = 40


def on(repository: Repository, series: Sequence[Work], target: str | None, files: str | None = None) -> Work:
    """The last work of a series, with its base moved past all that the commit `target` has.

    `files` is the tree of the target's checkout, where edits to the user's uncommitted files go.
    """
    work = series[-1]
    for earlier in reversed(series):
        if earlier.base == work.base and not earlier.is_empty and has_landed(repository, earlier, target, files):
            return work._replace(base=earlier.result)
    if target and work.result.committed and target != work.base.committed:
        shared = repository.merge_base(work.result.committed, target)
        if shared and shared != work.result.committed:
            return work._replace(base=advanced_to(repository, work.base, shared))
    return work


def is_merged(repository: Repository, series: Sequence[Work], target: str) -> bool:
    """Whether the commit `target` has all of a series: by its content, or by a merge whose conflicts were resolved."""
    work = series[-1]
    has_commits = work.result.committed != work.base.committed
    if has_commits and repository.is_ancestor(work.result.committed, target):
        return True
    return on(repository, series, target).is_empty


def has_landed(repository: Repository, work: Work, target: str | None, files: str | None = None) -> bool:
    """Whether `target` has the work, or had it before later commits changed it. A plain revert undoes that."""
    start, tip = repository.tree_of(work.base.committed), repository.tree_of(work.result.committed)
    if not _is_or_was_on(repository, target, start, tip, work.base.committed):
        return False
    if not edits_uncommitted_files(repository, work):
        return True
    if files and contains(repository, files, work.base.tree, work.result.tree):
        return True
    return _is_or_was_on(repository, target, work.base.tree, work.result.tree, work.base.committed)


def edits_uncommitted_files(repository: Repository, work: Work) -> bool:
    """Whether there is more to the work than its commits hold."""
    if work.base.is_clean and work.result.is_clean:
        return False
    start, tip = repository.tree_of(work.base.committed), repository.tree_of(work.result.committed)
    return combine.trees(repository, start, work.base.tree, tip) != (work.result.tree, [])


def contains(repository: Repository, tree: str, before: str, after: str) -> bool:
    """Whether `tree` has the change from `before` to `after`."""
    return combine.trees(repository, before, tree, after) == (tree, [])


def own_start(repository: Repository, work: Work) -> str:
    """The commit to compare with for one spawn's own diff: its start, plus whatever it merged in from the user."""
    if work.before.committed == work.base.committed:
        return work.before.id
    return advanced_to(repository, work.before, work.base.committed).id


def advanced_to(repository: Repository, version: Version, commit: str | None) -> Version:
    """A version with the history of `commit` merged in. Where the two conflict, the commit wins."""
    if not commit or repository.is_ancestor(commit, version.committed):
        return version
    shared = version.committed and repository.merge_base(version.committed, commit)
    common, theirs = repository.tree_of(shared), repository.tree_of(commit)
    if version.committed and shared != version.committed:
        both = combine.favouring_ours(repository, common, theirs, repository.tree_of(version.committed)).tree
        commit = commits.write(repository, both, [version.committed, commit], "What a spawn's work is based on")
    return versions.make(repository, commit, combine.favouring_ours(repository, common, theirs, version.tree).tree)


def _is_or_was_on(repository: Repository, target: str | None, before: str, after: str, since: str | None) -> bool:
    """Whether `target`, or one of its commits after `since`, has the change from `before` to `after`."""
    now = repository.tree_of(target)
    merged = combine.trees(repository, before, now, after)
    if merged == (now, []):
        return True
    size = changes.sizes(repository, before, after)
    if not target or (not merged.conflicts and changes.sizes(repository, now, merged.tree) == size):
        return False
    paths = [path for path in size if "\n" not in path]
    selection = "\n".join([target, *([f"^{since}"] if since else []), "--", *paths, ""])
    listed = repository.run("rev-list", "--reverse", "--full-history", "--stdin", stdin=os.fsencode(selection)).split()
    return any(
        contains(repository, repository.tree_of(each), before, after) for each in listed[:_MOST_COMMITS_SEARCHED]
    )
