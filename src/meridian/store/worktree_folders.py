"""The link between a project and the folders that hold its worktrees.

A file in the project's state lists the folders, and a file in each folder names the project, its owner.
"""

import os
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import as_list, as_text
from meridian.store import files

_LIST = "worktree-folders.json"
_OWNER = ".meridian-project.json"


class Owner(NamedTuple):
    root: Path
    state: Path


def listed(state: Path) -> list[Path]:
    return [Path(as_text(each)) for each in as_list(files.read_json(state / _LIST).get("folders"))]


def add(state: Path, folder: Path) -> None:
    files.replace_json(state / _LIST, {"folders": [str(each) for each in (*listed(state), folder)]})


def owner(folder: Path) -> Owner | None:
    """The project that a folder says it belongs to."""
    named = files.read_json(folder / _OWNER) if os.path.isfile(folder / _OWNER) else {}
    return Owner(Path(as_text(named.get("root"))), Path(as_text(named.get("state")))) if named else None


def set_owner(folder: Path, root: Path, state: Path) -> None:
    files.replace_json(folder / _OWNER, {"root": str(root), "state": str(state)})


def owner_of_worktree(path: Path) -> Owner | None:
    """The project, if `path` is the top of one of its worktrees. Anyone can leave a file, so both sides must agree."""
    found = owner(path.parent)
    return found if found and path.parent in listed(found.state) else None
