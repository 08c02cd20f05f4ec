"""Move a checkout to a new commit, and carry its staged and unstaged changes along as they are."""

import os
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.text import one_line
from meridian.workspace import changes, combine, snapshot
from meridian.workspace.git import Repository

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class Move(NamedTuple):
    """The index and the files, each as the tree that it is and the tree that it will be."""

    staged: tuple[str, str]
    files: tuple[str, str]
    in_the_way: list[str]
    """Files whose uncommitted content the move would destroy. With any, it must not be made."""


def plan(repository: Repository, folder: Path, old: str | None, new: str) -> Move:
    base = repository.run("rev-parse", f"{old}^{{tree}}") if old else combine.empty_tree(repository)
    goal = repository.run("rev-parse", f"{new}^{{tree}}")
    with snapshot.scratch_index(repository) as index:
        staged = repository.run("write-tree", env=index)
    seen = snapshot.tree_of(repository, folder)
    next_staged, next_seen = (combine.trees(repository, base, tree, goal) for tree in (staged, seen))
    blocked = {*next_staged.conflicts, *next_seen.conflicts} or _overwritten(repository, seen, next_seen.id)
    return Move((staged, next_staged.id), (seen, next_seen.id), sorted(blocked))


@contextmanager
def made(repository: Repository, folder: Path, move: Move, commit: str) -> Generator[None, None, None]:
    """Make the move while the block brings HEAD to `commit`, and take it back if HEAD does not get there.

    Git refuses if a file has changed since the plan.
    """
    with snapshot.staged(repository, folder) as index, ExitStack() as undo:
        repository.attempt("update-index", "-q", "--refresh", env=index)
        if (trial := repository.attempt("read-tree", "-m", "-u", "--dry-run", *move.files, env=index))[0]:
            raise MeridianError(
                f"a file in {repository.top} is in the way, so nothing was changed: {one_line(trial[2], 200)}",
                "If it is marked skip-worktree or assume-unchanged (`git ls-files -v`), unmark it. Then merge again.",
            )
        for options, trees, env in (("-i", move.staged, None), ("-u", move.files, index)):
            repository.run("read-tree", "-m", options, *trees, env=env)
            undo.callback(repository.attempt, "read-tree", "-m", options, *trees[::-1], env=env)
        try:
            yield
        except BaseException:
            if repository.resolve("HEAD") == commit:
                undo.pop_all()
            raise
        undo.pop_all()
    repository.attempt("update-index", "-q", "--refresh")


def require_settled(repository: Repository) -> None:
    for marker, command in _UNDER_WAY.items():
        if (repository.git_dir / marker).exists():
            raise MeridianError(
                f"a git {command} is under way in {repository.top}",
                f"Finish it, or run `git {command} --abort`; then merge again.",
            )
    if (repository.git_dir / "BISECT_LOG").exists():
        raise MeridianError(f"a git bisect is under way in {repository.top}", "Run `git bisect reset` and merge again.")
    if repository.run("ls-files", "--unmerged"):
        raise MeridianError(
            f"{repository.top} has unresolved conflicts", "Resolve them (`git status`) and merge again."
        )


def _overwritten(repository: Repository, before: str, after: str) -> set[str]:
    """Ignored files that stand where new ones would go. Git itself would overwrite them without a word."""
    entries = changes.entries(repository, before, after, renames=False)
    leaving = {entry.old for entry in entries if entry.status == "D"}
    found: set[str] = set()
    for path in (entry.new for entry in entries if entry.status == "A"):
        places = [PurePath(path), *PurePath(path).parents[:-1]]
        found.update(str(place) for place in places if _is_leaf(repository.top / place))
        inside = (repository.top / path).rglob("*") if (repository.top / path).is_dir() else ()
        found.update(str(file.relative_to(repository.top)) for file in inside if _is_leaf(file))
    return {path for path in found if leaving.isdisjoint([path, *map(str, PurePath(path).parents)])}


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or (os.path.lexists(path) and not path.is_dir())
