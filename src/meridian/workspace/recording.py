"""Work out a spawn's result from its worktree. The files decide; the agent's commits are kept where they agree."""

from collections.abc import Collection
from pathlib import PurePath
from typing import NamedTuple

from meridian.workspace import capture, changes, combine, commits, head, pending, replay, subjects, versions
from meridian.workspace.commits import Commit
from meridian.workspace.git import Repository
from meridian.workspace.head import Head
from meridian.workspace.work import Work


class Recorded(NamedTuple):
    work: Work
    files: str
    """The tree that the worktree has. It differs from the result only by what `put_back` names."""
    put_back: Collection[str] = ()
    """Files that the agent's git commands replaced, though it did not edit them."""
    left_out: Collection[str] = ()
    unreadable: Collection[str] = ()


def from_folder(main: Repository, worktree: Repository, work: Work, subject: str | None = None) -> Recorded:
    """The work as its worktree has it now. Only git objects are written.

    `subject` is for a commit of what the agent left uncommitted. It is None when no agent has been at work.
    """
    captured = capture.read(worktree, work.result.tree)
    position = head.read(worktree, work)
    is_elsewhere = _has_left_its_base(main, work, position)
    tree = captured.tree
    if rebase := head.rebase_under_way(worktree):
        # The files still lack the commits that were to come.
        tree = combine.trees(main, main.tree_of(rebase.stopped_at), tree, main.tree_of(rebase.last)).tree
    if is_elsewhere:
        tree = _as_if_it_had_stayed(main, work, position, tree)
    elif position.id and position.root not in (work.before.id, work.result.id):
        tree = _with_users_files(main, work, tree)
    put_back = sorted(changes.paths(main, captured.tree, tree))
    if is_elsewhere:
        position = position._replace(root=work.before.id)
    elif (position.id not in head.known_commits(work) or position.merging) and (user_head := main.resolve("HEAD")):
        # What the agent merged in from the user's branch is no part of its work.
        for taken in filter(None, (position.id, position.merging)):
            shared = main.merge_base(taken, user_head)
            if shared and not main.is_ancestor(shared, work.before.id):
                work = work._replace(base=pending.advanced_to(main, work.base, shared))
    work = _with_abandoned_commits(main, work, position, tree)
    work = with_result(worktree, work, position, tree, subject, captured.never_committed)
    return Recorded(work, captured.tree, put_back, captured.left_out, captured.unreadable)


def from_branch(main: Repository, work: Work) -> Work:
    """The work of a mission, or of a spawn whose folder is gone, with any commits that were added to its branch."""
    position = head.read(main, work, f"refs/heads/{work.branch}")
    if not position.id or position.id in head.known_commits(work):
        return work
    tree = main.tree_of(position.id)
    if versions.snapshots_in(main, position.id):
        return with_result(main, work, position, tree)
    tree = combine.favouring_ours(main, main.tree_of(work.result.committed), tree, work.result.tree).tree
    return work._replace(result=versions.make(main, position.id, tree))


def with_result(
    repository: Repository,
    work: Work,
    position: Head,
    tree: str,
    subject: str | None = None,
    unwanted: Collection[str] = (),
) -> Work:
    """The work with `tree` as its result, on commits that hold none of the user's uncommitted files."""
    if tree == work.result.tree and position.id in head.known_commits(work) and not position.merging:
        return work
    start = repository.tree_of(work.base.committed)
    committable = combine.favouring_ours(repository, work.base.tree, start, tree)
    spared = {*unwanted, *committable.conflicts, *versions.uncommitted_paths(repository, work.base)}
    foundation = _foundation(repository, work, position)
    own = _worth_keeping(repository, work, position)
    tip = replay.onto(repository, foundation, own, sparing=spared).tip
    merged_in = [position.merging] if position.merging and _has_no_snapshots(repository, position.merging) else []
    rest = changes.paths(repository, repository.tree_of(tip), committable.tree)
    if rest and tip and tip != foundation and not merged_in and all(_is_within(path, spared) for path in rest):
        # The agent committed everything, and its last commit lacks only what had to be held back.
        last = commits.read(repository, "-1", tip)[0]
        tip = commits.write(repository, committable.tree, last.parents, last.message, last.author)
    elif rest or merged_in:
        parents = [tip, *merged_in] if tip else merged_in
        if work.message and tip == work.before.committed:
            tip = commits.write(repository, committable.tree, parents, work.message, work.author)
        else:
            message = subjects.in_style(repository, subject or "", tip, committable.tree)
            if subject is not None:
                message = commits.with_trailer(message, commits.SPAWN, work.owner)
            tip = commits.write(repository, committable.tree, parents, message)
    return work._replace(result=versions.make(repository, tip, tree))


def _foundation(repository: Repository, work: Work, position: Head) -> str | None:
    """The commit on top of which the agent's own commits are recorded."""
    known, root = head.known_commits(work), position.root
    if root in known:
        return known[root]
    if root and repository.is_ancestor(work.base.committed, root) and _has_no_snapshots(repository, root):
        return root
    return work.before.committed


def _worth_keeping(repository: Repository, work: Work, position: Head) -> list[Commit]:
    """The agent's commits, each with our trailer. An amended copy of someone else's commit is not one of them."""
    borrowed: set[tuple[tuple[str, ...], str]] = set()
    if position.own and position.root not in head.known_commits(work) and work.base.committed:
        under = [f"^{position.root}"] if position.root else []
        borrowed = {(each.author, each.subject) for each in commits.read(repository, work.base.committed, *under)}
    kept: list[Commit] = []
    for commit in position.own:
        if not commit.is_snapshot and (commit.author, commit.subject) not in borrowed:
            message = subjects.within_limit(commit.message)
            if not commit.trailer(commits.SPAWN):
                message = commits.with_trailer(message, commits.SPAWN, work.owner)
            merged_in = [each for each in commit.parents[1:] if _has_no_snapshots(repository, each)]
            kept.append(commit._replace(message=message, parents=commit.parents[:1] + merged_in))
    return kept


def _has_left_its_base(main: Repository, work: Work, position: Head) -> bool:
    """Whether the agent went to a commit that is neither its own nor a later one of the user's branch."""
    root = position.root
    if not (root and position.jump) or root in head.known_commits(work):
        return False
    if main.is_ancestor(root, work.base.id):
        return True
    return not (main.is_ancestor(root, work.result.id) or main.is_ancestor(root, main.resolve("HEAD")))


def _as_if_it_had_stayed(main: Repository, work: Work, position: Head, tree: str) -> str:
    """The files, without the differences that are there only because the agent went to another commit.

    `reset --soft` and `reset --hard` leave the same trace in git, so each file's content has to tell: git replaced it
    if it is now nearer to that commit than to what the spawn started from.
    """
    start, root = work.before.tree, main.tree_of(position.root)
    if position.jump == "checkout":
        return combine.trees(main, root, start, tree).tree
    from_root, from_start = changes.sizes(main, root, tree), changes.sizes(main, start, tree)
    replaced = [path for path in changes.paths(main, root, start) if from_root.get(path, 0) < from_start.get(path, 0)]
    return combine.trees(main, combine.with_files_from(main, start, root, replaced), start, tree).tree


def _with_users_files(main: Repository, work: Work, tree: str) -> str:
    """The files, with the user's uncommitted changes put back where git has taken them away.

    Once HEAD is off the commit that holds them, any `reset --hard`, `stash` or `clean` does that.
    """
    touched = versions.uncommitted_paths(main, work.base) & changes.paths(main, work.result.tree, tree)
    without = combine.with_files_from(main, work.base.tree, main.tree_of(work.base.committed), touched)
    return combine.favouring_ours(main, without, tree, work.base.tree).tree


def _with_abandoned_commits(main: Repository, work: Work, position: Head, tree: str) -> Work:
    """Hold on to commits that the agent left on our branch when it switched away, unless the files have them."""
    tip = main.resolve(f"refs/heads/{work.branch}") if position.id not in (None, work.result.committed) else None
    if not tip or tip in (*head.known_commits(work), *work.set_aside) or main.is_ancestor(tip, position.id):
        return work
    if pending.contains(main, tree, work.before.tree, main.tree_of(tip)):
        return work
    return work._replace(set_aside=[*work.set_aside, tip])


def _has_no_snapshots(repository: Repository, commit: str) -> bool:
    return not versions.snapshots_in(repository, commit)


def _is_within(path: str, places: Collection[str]) -> bool:
    return any(str(each) in places for each in (PurePath(path), *PurePath(path).parents))
