"""What an agent did with git in its worktree: the commits that it made, and the commit that it made them on."""

from typing import Literal, NamedTuple

from meridian.store import files
from meridian.workspace import commits
from meridian.workspace.commits import Commit
from meridian.workspace.git import BRANCH_PREFIX, Repository
from meridian.workspace.work import Work

Jump = Literal["checkout", "reset", "rebase"]
# How the reflog begins an entry that moved HEAD to a commit that existed before.
_JUMPS: dict[Jump, tuple[str, ...]] = {
    "checkout": ("checkout:",),
    "reset": ("reset:",),
    "rebase": ("rebase (start)", "rebase -i (start)"),
}


class Rebase(NamedTuple):
    """A rebase that has stopped before its end."""

    stopped_at: str
    """The commit that it was copying."""
    last: str
    """The last commit that it was to copy."""


class Head(NamedTuple):
    id: str | None
    own: list[Commit]
    """The commits made in this worktree that lead to HEAD, oldest first."""
    root: str | None
    """The commit on which the first of `own` was made."""
    jump: Jump | None = None
    """How HEAD got to `root`, if by a command that can replace files that nobody edited."""
    merging: str | None = None
    """The other side of a merge that the agent began and did not commit."""


def read(repository: Repository, work: Work, revision: str = "HEAD") -> Head:
    """Where the agent left `revision`: HEAD for a worktree, or a branch or a commit for work that has no folder."""
    tip = repository.resolve(revision)
    in_folder = revision == "HEAD"
    merging = repository.resolve("MERGE_HEAD") if in_folder and _is_merging(repository) else None
    if not tip or tip in known_commits(work):
        return Head(tip, [], tip, merging=merging)
    moves = _reflog(repository) if in_folder else []
    made_here = {commit for commit, action in moves if _makes_a_commit(action)}
    not_known = [f"^{each}" for each in known_commits(work)]
    others = (f"--exclude={BRANCH_PREFIX}*", "--branches", "--remotes", "--tags")
    made_here.update(repository.run("rev-list", tip, *not_known, "--not", *others, "--").split())
    own: list[Commit] = []
    root: str | None = tip
    for commit in commits.read(repository, "--first-parent", tip, *not_known):
        if commit.id not in made_here:
            break
        own.insert(0, commit)
        root = commit.first_parent
    arrivals = [action for commit, action in moves if commit == root]
    jumps: list[Jump] = [jump for jump, starts in _JUMPS.items() if any(each.startswith(starts) for each in arrivals)]
    return Head(tip, own, root, jumps[0] if jumps else None, merging)


def rebase_under_way(repository: Repository) -> Rebase | None:
    for folder in ("rebase-merge", "rebase-apply"):
        if last := (files.read_text(repository.git_dir / folder / "orig-head") or "").strip():
            stopped_at = repository.resolve("REBASE_HEAD") or repository.resolve("HEAD")
            return Rebase(stopped_at, last) if stopped_at and last.isalnum() else None
    return None


def known_commits(work: Work) -> dict[str, str | None]:
    """The commits at which Meridian may have left HEAD, each mapped to its commit without uncommitted files."""
    found: dict[str, str | None] = {}
    for version in (work.base, work.before, work.result):
        found[version.id] = version.committed
        if version.committed:
            found[version.committed] = version.committed
    return found


def _is_merging(repository: Repository) -> bool:
    return bool(files.size(repository.git_dir / "MERGE_HEAD"))


def _reflog(repository: Repository) -> list[tuple[str, str]]:
    lines = repository.run("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--").split("\n")
    return [(commit, action) for commit, _, action in (line.partition(" ") for line in lines)]


def _makes_a_commit(action: str) -> bool:
    command, _, detail = action.partition(": ")
    if detail.lower() == "fast-forward" or command.endswith(("(start)", "(finish)", "(abort)", "(reset)")):
        return False
    return command.startswith(("commit", "merge", "pull", "rebase", "cherry-pick", "revert", "am"))
