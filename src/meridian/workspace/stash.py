"""Keep the user's stash safe from agents and checks.

Git has one stash for a repository and all of its worktrees, so a `git stash pop` in ours could take the user's entry,
or another agent's. `stash_shim/git` goes first on PATH there, and gives each worktree a stash of its own. A git that
is called by its full path, or from a shell that resets PATH, avoids the shim. `repair` covers that.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from meridian.shapes import as_list
from meridian.store import files
from meridian.text import one_line
from meridian.workspace import capture, changes, combine, git, snapshot
from meridian.workspace.git import Repository

_SHIM_FOLDER = str(Path(__file__).with_name("stash_shim"))
_NOTE = "meridian-stash.json"
"""In a worktree's git folder: the entries that the user's stash had when the agent started."""


def variables(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """What to add to `env` so that `git stash` is private, if `folder` is in one of our worktrees."""
    if not ((worktree := git.locate(folder)) and worktree.ours):
        return {}
    others = [entry for entry in env.get("PATH", os.defpath).split(os.pathsep) if entry != _SHIM_FOLDER]
    return {"PATH": os.pathsep.join([_SHIM_FOLDER, *others])}


def has_own_entries(worktree: Repository) -> bool:
    """Whether an agent has stashed something in the worktree, and not popped it."""
    return (worktree.git_dir / "refs" / "worktree" / "stash").exists()


def note(main: Repository, worktree: Repository) -> None:
    """Remember the user's stash before an agent starts."""
    own = f" {git.BRANCH_PREFIX}{worktree.top.name}: "
    if entries := [[commit, message] for commit, message in _entries(main).items() if own not in message]:
        files.replace_json(worktree.git_dir / _NOTE, {"entries": entries})
    else:
        (worktree.git_dir / _NOTE).unlink(missing_ok=True)


def repair(main: Repository, worktree: Repository, known: str) -> list[str]:
    """Put back the entries that the agent popped, and take their changes out of its files. Returns warnings.

    `known` is the tree that the agent started from. Git does not record who took an entry, and the user may pop one at
    any time. So it counts as the agent's doing only if its changes have turned up in the worktree and nowhere else.
    """
    if not (noted := as_list(files.read_json(worktree.git_dir / _NOTE).get("entries"))):
        return []
    present = _entries(main)
    warnings: list[str] = []
    for commit, message in reversed(noted):
        if commit in present or not main.resolve(f"{commit}^{{commit}}"):
            continue
        named = one_line(message, 80)
        now = capture.read(worktree, known).tree
        with_user = _traces(main, snapshot.tree_of(main, main.top), commit)
        if popped := _traces(main, now, commit) - _traces(main, known, commit) - with_user:
            main.run("stash", "store", "--quiet", "--message", message, commit)
            _rewrite_files(worktree, now, combine.with_files_from(main, now, _without(main, now, commit), popped))
            warnings.append(f"it popped your stash ({named}), which was put back and taken out of its work")
        elif not with_user:
            warnings.append(
                f"your stash ({named}) was dropped while it ran; if not by you, run `git stash store {commit[:12]}`"
            )
    return warnings


def _entries(main: Repository) -> dict[str, str]:
    """The message of each entry in the user's stash, by its commit. The newest is first."""
    lines = (line.partition(" ") for line in main.run("stash", "list", "--format=%H %gs").split("\n") if line)
    return {commit: message for commit, _, message in lines}


def _traces(main: Repository, tree: str, entry: str) -> set[str]:
    """The files of a tree that contain changes from a stash entry."""
    return changes.paths(main, tree, _without(main, tree, entry))


def _without(main: Repository, tree: str, entry: str) -> str:
    """A tree with an entry's changes undone. The entry's third parent, if it has one, holds untracked files."""
    tree = combine.favouring_ours(main, main.tree_of(entry), tree, main.tree_of(main.resolve(f"{entry}^1"))).tree
    if untracked := main.resolve(f"{entry}^3"):
        tree = combine.favouring_ours(main, main.tree_of(untracked), tree, main.tree_of(None)).tree
    return tree


def _rewrite_files(worktree: Repository, old: str, new: str) -> None:
    with snapshot.scratch_index(worktree, empty=True) as index:
        worktree.run("read-tree", old, env=index)
        worktree.attempt("update-index", "-q", "--refresh", env=index)
        worktree.run("read-tree", "--reset", "-u", new, env=index)
