"""A node's own copy of each repository that it serves, and what attempts leave there.

Nothing is ever checked out at its top, so no file in a task can configure the node.
"""

import hashlib
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from meridian.cluster import names
from meridian.cluster.exchange import Exchange
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.spawn.running import control
from meridian.store import files, locks
from meridian.store.project import Project, user_folder
from meridian.workspace import git, lookup, removal
from meridian.workspace.git import Repository


def of(url: str) -> Project:
    """The node's clone of a repository. It is not under `~/.meridian`, which agents in a sandbox cannot write."""
    home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    digest = hashlib.sha256(os.fsencode(f"{user_folder()}\n{url}")).hexdigest()[:8]
    root = (home / "meridian" / "node" / f"{re.sub(r'[^a-z0-9]+', '-', names.repository(url))}-{digest}").resolve()
    return Project(root, root / ".meridian", root)


def prepare(project: Project) -> Repository:
    project.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    project.prepare()
    (project.state / "attempts").mkdir(exist_ok=True)
    with locks.locked(project.state / "init.flock"):
        if not (project.root / ".git" / "HEAD").exists():
            Repository(project.root, project.root / ".git", project.root / ".git").run("init", "--quiet")
    return git.require(project.root, "a node")


def lock_of(project: Project, attempt: str) -> Path:
    """The lock that is held for as long as the attempt's process lives."""
    return project.state / "attempts" / attempt


def files_of(project: Project, attempt: str) -> Path:
    return project.state / "fs" / attempt


def family(project: Project, spawn: Spawn) -> list[Spawn]:
    """A spawn and all its descendants."""
    children = (child for child in history.select(project, parent_id=[spawn.id]) if child.number > spawn.number)
    return [spawn, *(each for child in children for each in family(project, child))]


def clear(project: Project, attempt: str) -> None:
    """End an attempt's processes, and remove all of it but its record."""
    for spawn in history.select(project, 1, key=[attempt]):
        for member in family(project, control.cancel(project, spawn)):
            if member.branch:
                with suppress(MeridianError):
                    removal.remove(project, lookup.name_of(member))
    Exchange(git.require(project.root, "a node"), "", attempt).forget()
    files.remove_folder(files_of(project, attempt))
    lock_of(project, attempt).unlink(missing_ok=True)


def sweep(project: Project) -> None:
    """Clear the attempts whose own process was killed."""
    for attempt in files.names(project.state / "attempts"):
        if locks.try_lock(lock_of(project, attempt)) is not None:
            clear(project, attempt)


if __name__ == "__main__":
    sweep(of(sys.argv[1]))
