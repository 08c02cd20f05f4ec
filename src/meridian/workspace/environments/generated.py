"""Files that git ignores and the code needs: generated modules, and lock files that a library does not commit."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from meridian.workspace.environments.base import Copy, Survey, is_a_tools

_LOCK_AND_VERSION_FILES = frozenset(
    {
        *("uv.lock", "poetry.lock", ".python-version"),
        *("package-lock.json", "pnpm-lock.yaml", "yarn.lock"),
        *("Cargo.lock", "go.sum", "go.work", "go.work.sum"),
    }
)
_MODULE = re.compile(r"[^.].*\.(py|pyi|so|go|rs|[cm]?[jt]s|tsx|node)")
_GENERATED_FOLDER = re.compile(r"_*gen(erated)?_*|.*\.egg-info|\.nuxt|\.svelte-kit")
# A package of Python's, Rust's or Go's, and Go's `vendor`.
_MARKS_A_PACKAGE = re.compile(r"__init__\.py|mod\.rs|.*\.go|modules\.txt")
# A module beside a source of its own name was compiled from it, and would hide the worktree's changes to that source.
_COMPILED_FROM = {".js": (".ts", ".tsx"), ".mjs": (".mts",), ".cjs": (".cts",), ".ts": (".ts", ".tsx"), ".so": (".py",)}


def find(survey: Survey) -> Iterator[Copy]:
    missing = (folder.home / name for folder in survey.folders for name in folder.missing)
    likely = {path for path in missing if _is_wanted(path) or (path.is_dir() and not _is_foreign(path))}
    if not likely:
        return
    copied: set[Path] = set()
    # What git does not ignore is missing because the worktree's commit lacks it.
    for source in sorted(survey.ignored):
        with_parents = [source, *source.parents]
        top = next((index for index, path in enumerate(with_parents) if path in likely), None)
        if top is None or copied.intersection(with_parents) or any(map(_is_foreign, with_parents[1:top])):
            continue
        if _is_wanted(source) and (target := survey.in_worktree(source)):
            copied.add(source)
            yield Copy(source, target, skip=("__pycache__",))


def _is_foreign(folder: Path) -> bool:
    """Whether a folder is hidden, a link, or a tool's own, and so holds none of the project's code."""
    return folder.name.startswith(".") or folder.is_symlink() or is_a_tools(folder)


def _is_wanted(path: Path) -> bool:
    if path.is_symlink():
        return False
    if path.is_dir():
        if _GENERATED_FOLDER.fullmatch(path.name):
            return True
        return not _is_foreign(path) and any(map(_MARKS_A_PACKAGE.fullmatch, _names(path)))
    if not _MODULE.fullmatch(path.name):
        return path.name in _LOCK_AND_VERSION_FILES
    sources = (path.with_name(path.name.partition(".")[0] + suffix) for suffix in _COMPILED_FROM.get(path.suffix, ()))
    return not any(source != path and source.exists() for source in sources)


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except PermissionError:  # Such as a database's folder that a container made.
        return []
