"""Which paths file tools may touch. Links are followed first, so one that leads out of the project is outside it."""

import os
from pathlib import Path

from meridian.errors import MeridianError, NotFound
from meridian.store import files
from meridian.store.project import user_folder
from meridian.text import nearest, one_line
from meridian.worker.tools.base import Denied, ToolContext

_SHARED_FOLDERS = ("fs", "work")


def resolve(context: ToolContext, name: str) -> Path:
    """The real path for a name that the model gave, wherever that leads."""
    if "\0" in name:
        raise MeridianError("a path cannot hold a NUL character", "Give a path relative to the project.")
    if not (path := files.real_path(context.root / name)):
        raise Denied(f"{one_line(name)} leads through a loop of links", "Give the file's own path.")
    if context.is_hidden(name):
        raise Denied(f"the sandbox hides {one_line(name)}", "Do without it, or say what you need.")
    return path


def readable(context: ToolContext, name: str) -> Path:
    """Resolve a path that must exist in the checkout or, from a worktree, in the project that it belongs to."""
    path = resolve(context, name)
    if not any(map(path.is_relative_to, (context.root, context.project.root, context.project.state.resolve()))):
        raise _outside(name)
    if not path.exists():
        folder = next(parent for parent in path.parents if parent.is_dir())
        close = [
            context.name_of(folder / each) for each in nearest(path.relative_to(folder).parts[0], os.listdir(folder))
        ]
        advice = f"Did you mean {' or '.join(close)}?" if close else "Find the right path with search_code."
        raise NotFound(f"{one_line(name)} does not exist", advice)
    return path


def writable(context: ToolContext, name: str) -> Path:
    """Resolve a path that may be written: in the checkout or the shared folders, and neither git's nor Meridian's."""
    path, state = resolve(context, name), context.project.state.resolve()
    base = next((state / each for each in _SHARED_FOLDERS if path.is_relative_to(state / each)), context.root)
    if not path.is_relative_to(base):
        raise _outside(name)
    # Lower case, because macOS does not tell .git from .GIT.
    has_protected_name = any(part.lower() in (".git", ".meridian") for part in path.relative_to(base).parts)
    # Meridian's folders may have other names. One that holds `base` itself, as it may a worktree, does not count.
    protected = [folder for folder in (state, user_folder().resolve()) if not base.is_relative_to(folder)]
    if has_protected_name or any(path.is_relative_to(folder) for folder in protected):
        raise Denied(
            f"{one_line(name)} belongs to git or to Meridian",
            "Write the project's own files, or under .meridian/fs/ and .meridian/work/.",
        )
    if context.confinement and context.confinement.protects(str(path)):
        raise Denied(f"the sandbox keeps {one_line(name)} read-only", "Do without that, or say what you need.")
    return path


def _outside(name: str) -> Denied:
    return Denied(f"{one_line(name)} is outside the project", "Use a path inside it, relative to its root.")
