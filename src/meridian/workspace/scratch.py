"""A checkout of one commit that exists only while something is tried in it."""

import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from meridian.store import locks
from meridian.store.project import Project
from meridian.workspace import copies, git, worktrees
from meridian.workspace.git import Repository


@contextmanager
def checkout(project: Project, commit: str, copy: Sequence[str] = ()) -> Generator[Path, None, None]:
    """The project's folder in a new worktree that is on no branch."""
    main, name = git.require(project.root, "a scratch checkout"), worktrees.SCRATCH + os.urandom(4).hex()
    _sweep(project, main)
    with main.lock(name):
        try:
            with main.lock("worktrees"):
                repository = worktrees.register(project, main, name, "--detach", commit)
            worktrees.fill(repository, main, copies.find(main, project.root, copy))
            yield worktrees.folder_in(project, repository)
        finally:
            worktrees.remove(project, name, force=True)


def _sweep(project: Project, main: Repository) -> None:
    """Delete those whose process was killed."""
    for name in worktrees.scratch_names(project, main):
        if not locks.is_held(main.lock_file(name)):
            worktrees.remove(project, name, force=True)
