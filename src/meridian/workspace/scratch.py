"""A checkout of one commit that exists only while something is tried in it."""

import os
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian.store import files, locks
from meridian.store.project import Project
from meridian.workspace import git, places, worktrees
from meridian.workspace.git import Repository

PREFIX = "scratch-"
# A lock file younger than this many seconds may be about to be taken.
_NEW_LOCK_SECONDS = 10


@contextmanager
def checkout(project: Project, commit: str, copy: Sequence[str] = ()) -> Generator[Path, None, None]:
    """The project's folder in a new worktree that is on no branch."""
    main = git.require(project.root, "a scratch checkout")
    name = PREFIX + os.urandom(4).hex()
    for other in names(project, main):
        if not is_in_use(main, other):
            with suppress(OSError):
                remove(project, other)
    with main.lock(name):
        try:
            yield worktrees.folder_in(
                project, worktrees.add(project, places.new_path(project, name), commit, main, copy)
            )
        finally:
            with suppress(OSError):  # `gc` tries again, and says what is wrong.
                remove(project, name)


def names(project: Project, main: Repository) -> set[str]:
    """The scratch checkouts that have a folder or a lock file. A killed process may have left only the lock file."""
    found = {name for folder in places.folders(project) for name in files.names(folder) if name.startswith(PREFIX)}
    for lock in main.common.glob(main.lock_file(f"{PREFIX}*").name):
        with suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > _NEW_LOCK_SECONDS:
                found.add(lock.stem.removeprefix("meridian-"))
    return found


def is_in_use(main: Repository, name: str) -> bool:
    return locks.is_held(main.lock_file(name))


def remove(project: Project, name: str) -> None:
    main = git.require(project.root, "a scratch checkout")
    for folder in places.folders(project):
        worktrees.delete_folder(main, folder / name)
    main.lock_file(name).unlink(missing_ok=True)
