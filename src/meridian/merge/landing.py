"""Compute the files and the commits that a merge would give, without touching any file or branch."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.text import one_line
from meridian.workspace import combine, commits, replay, subjects, versions
from meridian.workspace.commits import Commit
from meridian.workspace.git import Repository
from meridian.workspace.work import Work


class Landing(NamedTuple):
    committed: str
    """The tree that the branch would have."""
    files: str
    """The tree that its checkout would have."""
    conflicts: list[str]
    with_uncommitted: bool = False
    """True if the conflicts are with uncommitted files, and not with the branch."""


class Shape(NamedTuple):
    """The options of `merge` that shape its commits."""

    squash: bool = False
    message: str = ""
    skipped_checks: Sequence[str] = ()
    """The checks that `--skip-check` passed over. The last commit gets a trailer for each."""


def plan(repository: Repository, work: Work, tip: str | None, files: str | None) -> Landing:
    """What merging the work onto `tip` gives. `files` is the tree of the branch's checkout, if it has one."""
    committed = combine.favouring_ours(repository, work.base.tree, repository.tree_of(tip), work.result.tree)
    drafts: set[str] = set()
    if committed.conflicts:
        # An edit to something that the user has not committed cannot be committed either. It goes to the files alone.
        drafts = versions.uncommitted_paths(repository, work.base) | versions.uncommitted_paths(repository, work.result)
    if conflicts := sorted(set(committed.conflicts) - drafts):
        return Landing(committed.tree, committed.tree, conflicts)
    if files is None:
        return Landing(committed.tree, committed.tree, committed.conflicts, with_uncommitted=True)
    seen = combine.trees(repository, work.base.tree, files, work.result.tree)
    return Landing(committed.tree, seen.tree, seen.conflicts, with_uncommitted=True)


def commit(repository: Repository, work: Work, tip: str | None, tree: str, shape: Shape) -> str:
    """The branch's new tip, whose files are exactly `tree`. Its new commits are signed if the user's are."""
    new = _unsigned(repository, work, tip, tree, shape)
    if shape.skipped_checks:
        new = _naming_skipped(repository, new, shape.skipped_checks)
    return commits.signed(repository, new, tip) if commits.user_signs(repository) else new


def _naming_skipped(repository: Repository, commit: str, checks: Sequence[str]) -> str:
    """A copy of a commit, with a trailer for each of the checks."""
    [last] = commits.read(repository, "-1", commit)
    message = last.message
    for check in checks:
        message = commits.with_trailer(message, commits.SKIPPED, one_line(check, 200))
    return commits.write(repository, last.tree, last.parents, message, last.author)


def _unsigned(repository: Repository, work: Work, tip: str | None, tree: str, shape: Shape) -> str:
    """The new tip: by a fast-forward, a merge commit, copies of the commits, or else one squashed commit."""
    own, source = replay.commits_of(repository, work), work.result.committed
    if not source or not own or shape.squash:
        return _squashed(repository, tip, tree, own, work, shape.message)
    # Otherwise the work's history would bring commits that the user has dropped, or those of another branch.
    fits = repository.is_ancestor(work.base.committed, tip) and not repository.is_ancestor(source, tip)
    if shape.message and not (fits and tip and len(own) > 1):
        return _squashed(repository, tip, tree, own, work, shape.message)
    if fits and not shape.message and repository.is_ancestor(tip, source) and repository.tree_of(source) == tree:
        return source
    if fits and tip and (shape.message or _has_merge_commits(repository, tip)):
        message = shape.message or subjects.shortened(f"Merge {work.branch}: {own[0].subject}")
        return commits.write(repository, tree, [tip, source], message)
    ordinary = [each._replace(parents=each.parents[:1]) for each in own]
    copy = replay.onto(repository, tip, ordinary)
    if copy.tip and not copy.left and repository.tree_of(copy.tip) == tree:
        return copy.tip
    return _squashed(repository, tip, tree, own, work, "")


def _squashed(repository: Repository, tip: str | None, tree: str, own: list[Commit], work: Work, message: str) -> str:
    message = replay.joint_message(own, message or ("" if own else subjects.in_style(repository, "", tip, tree)))
    if not own:
        message = commits.with_trailer(message, commits.SPAWN, work.owner)
    return commits.write(repository, tree, [tip] if tip else [], message, own[0].author if own else ())


def _has_merge_commits(repository: Repository, tip: str) -> bool:
    """Whether the branch's recent history has merge commits. A branch with none is kept linear."""
    recent = repository.run("rev-list", "--first-parent", "--parents", "-50", tip, "--").split("\n")
    return any(len(line.split()) > 2 for line in recent)
