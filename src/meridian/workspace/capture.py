"""Read the files of one of our worktrees as a git tree, whatever the agent did to its HEAD, its index or its flags."""

import os
import stat
from typing import NamedTuple

from meridian.workspace import git, leftovers, letter_case, snapshot
from meridian.workspace.git import Repository

OWN_INDEX = "meridian-files"
"""In a worktree's git folder: an index that only we write. It spares git from reading unchanged files again."""

_GITLINK = "160000"


class Captured(NamedTuple):
    tree: str
    left_out: list[str]
    """Files that the agent wrote and that cannot be merged: ignored, copied, in `.meridian/` or a worktree."""
    unreadable: list[str]
    """Files that could not be read. `tree` has them as they were before."""
    never_committed: set[str]
    """Paths that no commit may hold, although the agent may have added them."""


class _Indexed(NamedTuple):
    mode: str
    is_skipped: bool
    """Git was told not to look for the file, as in a sparse checkout."""


def read(repository: Repository, known: str) -> Captured:
    """The worktree's files as a tree. `known` is its tree when we last looked, whose files count even if ignored."""
    top = repository.top
    agent_index = _read_agent_index(repository)
    with snapshot.scratch_index(repository, source=OWN_INDEX) as index:
        repository.run("read-tree", "--reset", "--no-sparse-checkout", known, env=index)
        tracked = set(git.split(repository.run("ls-files", "-z", env=index)))
        added, unwanted = _added_by_agent(repository, agent_index, tracked)
        changed = snapshot.changed_paths(repository, top, index) | added
        changed -= {path for path, entry in agent_index.items() if entry.is_skipped and not os.path.lexists(top / path)}
        copied = snapshot.copied_into(repository)
        state = {path for path in changed if snapshot.is_state(path)}
        unreadable = {path for path in changed | tracked if _is_unreadable(repository, path, path in changed)}
        snapshot.stage(repository, changed - copied - state - unreadable, index)
        if renames := letter_case.renames(repository, tracked - copied - unreadable):
            repository.run("update-index", "--force-remove", "-z", "--stdin", stdin=git.join(renames), env=index)
            snapshot.stage(repository, list(renames.values()), index)
        tree = repository.run("write-tree", env=index)
        outside = leftovers.ignored_files(repository, index) | state | copied
        outside |= {path for path in changed if path.endswith("/")}
    left_out = snapshot.without_byproducts(repository, outside)
    left_out -= {path for path in copied if not os.path.lexists(top / path)}
    return Captured(tree, sorted(left_out), sorted(unreadable), unwanted | copied | state)


def _read_agent_index(repository: Repository) -> dict[str, _Indexed]:
    found: dict[str, _Indexed] = {}
    for entry in git.split(repository.run("ls-files", "-z", "-t", "--stage")):
        about, path = entry.split("\t", 1)
        flag, mode, *_ = about.split()
        found[path] = _Indexed(mode, flag == "S")
    return found


def _added_by_agent(
    repository: Repository, agent_index: dict[str, _Indexed], tracked: set[str]
) -> tuple[set[str], set[str]]:
    """The new paths in the agent's index: those that are work, even if ignored, and those that are not."""
    added = agent_index.keys() - tracked
    if not added:
        return set(), set()
    patterns = [f"--exclude={pattern}" for pattern in leftovers.CACHES]
    caches = added.intersection(git.split(repository.run("ls-files", "-z", "--cached", "--ignored", *patterns)))
    # The commits of a nested repository exist nowhere else, so its files are taken in place of a link to it.
    links = {path for path in added if agent_index[path].mode == _GITLINK}
    nested = links - _declared_submodules(repository) if links else set[str]()
    wanted = snapshot.without_byproducts(repository, added - caches - nested)
    return wanted, added - wanted


def _declared_submodules(repository: Repository) -> set[str]:
    if not (repository.top / ".gitmodules").is_file():
        return set()
    settings = git.split(repository.run("config", "--file", ".gitmodules", "-z", "--list"))
    return {value for key, _, value in (each.partition("\n") for each in settings) if key.endswith(".path")}


def _is_unreadable(repository: Repository, path: str, is_changed: bool) -> bool:
    """Whether a file cannot be read. Its mode counts too, so that root gets the same answer as anyone."""
    try:
        mode = os.lstat(os.path.join(repository.top, path)).st_mode
    except PermissionError:
        return True
    except OSError:
        return False
    if is_changed and stat.S_ISREG(mode) and not os.access(repository.top / path, os.R_OK):
        return True
    return stat.S_ISREG(mode) and not mode & stat.S_IRUSR
