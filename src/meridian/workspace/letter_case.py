"""Renames that change only the case of letters. Git misses them on a file system that ignores case, as a Mac's does."""

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePath

from meridian.workspace.git import Repository


def is_ignored(repository: Repository) -> bool:
    return repository.look_up("config", "--type=bool", "core.ignorecase") == "true"


def renames(repository: Repository, tracked: Collection[str]) -> dict[str, str]:
    """Each tracked path that is now spelled otherwise on disk, with that spelling."""
    if not is_ignored(repository):
        return {}
    # Two tracked names that differ only in case share one file or folder there, and that is no rename.
    taken = {*tracked, *(str(folder) for path in tracked for folder in PurePath(path).parents)}
    names_in = cache(_names_in)

    def spelling(path: str) -> str:
        found = ""
        for name in path.split("/"):
            names = names_in(repository.top / found).get(name.casefold(), [name])
            others = [other for other in names if os.path.join(found, other) not in taken]
            found = os.path.join(found, others[0] if others and name not in names else name)
        return found

    return {path: spelled for path in tracked if (spelled := spelling(path)) != path}


def _names_in(folder: Path) -> dict[str, list[str]]:
    """The names in a folder, by their folded case."""
    found: dict[str, list[str]] = {}
    try:
        names = os.listdir(folder)
    except OSError:
        return found
    for name in names:
        found.setdefault(name.casefold(), []).append(name)
    return found
