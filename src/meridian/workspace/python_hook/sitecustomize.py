"""Make a Python that runs in a worktree import the worktree's code, where an editable install names another checkout.

It is found through PYTHONPATH by the project's own interpreter, so it uses only what Python 3.8 has.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_MAIN, _, _WORKTREE = os.environ.get("MERIDIAN_CHECKOUTS", "").partition("\n")
_SIBLINGS = os.path.dirname(_WORKTREE)
_INSTALLED = tuple(os.path.realpath(prefix) + "/lib" for prefix in (sys.prefix, sys.base_prefix))


def _counterpart(path: str) -> str | None:
    """The worktree's counterpart of a path in another checkout, even if the agent has deleted it; else None."""
    real = os.path.realpath(path) + "/"
    if real.startswith((*_INSTALLED, _WORKTREE + "/")) or "/site-packages/" in real:
        return None
    if real.startswith(_SIBLINGS + "/"):
        return os.path.normpath(os.path.join(_WORKTREE, real[len(_SIBLINGS) + 1 :].partition("/")[2]))
    if not real.startswith(_MAIN + "/"):
        return None
    own = os.path.normpath(_WORKTREE + real[len(_MAIN) :])
    return own if os.path.exists(own) or _comes_with_git(real[:-1], own) else None


def _comes_with_git(path: str, own: str) -> bool:
    import subprocess

    # A repository may be a whole home folder, with other projects lying untracked in it.
    may_be_new = os.path.isfile(path) and os.path.isdir(os.path.dirname(own))
    untracked = ["--others", "--exclude-standard"] if may_be_new else []
    listing = ["ls-files", "--cached", *untracked, "--", path]
    command = ["git", "--literal-pathspecs", "-C", _MAIN, "-c", "core.fsmonitor=false", *listing]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return True
    return bool(done.stdout or done.returncode)


class _Redirected:
    """A finder that redirects other finders' results to the worktree. Some editable installs bypass sys.path."""

    def __init__(self, finders: Sequence[Any]) -> None:
        self._finders = finders

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        for finder in self._finders:
            spec = finder.find_spec(name, path, target)
            if spec and spec.has_location and (own := _counterpart(spec.origin)):
                return self._at(name, own, path)
        return None

    @staticmethod
    def _at(name: str, own: str, path: Sequence[str] | None) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        if os.path.exists(own):
            return spec_from_file_location(name, own)
        # A module may have become a package, or a package have moved.
        if found := PathFinder.find_spec(name, path):
            return found
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


class _Generated:
    """A finder for ignored modules that only the user's checkout has, such as `_version.py` or an extension."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        inner = [each[len(_WORKTREE) :] for each in path or () if (each + "/").startswith(_WORKTREE + "/")]
        spec = PathFinder.find_spec(name, [_MAIN + each for each in inner]) if inner else None
        return spec if spec and spec.origin and not _counterpart(spec.origin) else None


def _redirect() -> None:
    sys.path[:] = [_counterpart(entry) or entry for entry in sys.path]
    finders: list[Any] = list(sys.meta_path)
    added = [each for each in finders if hasattr(each, "find_spec") and not each.__module__.startswith(_NOT_EDITABLE)]
    if added:
        sys.meta_path.insert(0, _Redirected(added))
    sys.meta_path.append(_Generated())


def _run_next_sitecustomize() -> None:
    """Run the `sitecustomize` that this one hides. Debian, Homebrew and coverage tools have their own."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if (spec := PathFinder.find_spec(__name__)) and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


_NOT_EDITABLE = ("_frozen_importlib", "_distutils_hack", "_virtualenv")
# Where the project is Meridian itself, its supervisors and its worker must not run what an agent is editing.
if _WORKTREE and not " ".join(getattr(sys, "orig_argv", [])[1:4]).startswith("-P -m meridian."):
    _redirect()
_run_next_sitecustomize()
