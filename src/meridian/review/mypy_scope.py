"""The files that mypy is run on. Other type checkers find the project's scope themselves, but mypy needs arguments."""

import configparser
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress

from meridian.review.case import Case
from meridian.shapes import Json, as_list, as_object
from meridian.workspace import git

# mypy reads only the first of these that has its settings.
_FILES = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")
_SCOPE_KEYS = ("files", "packages", "modules")


def arguments(case: Case, tree: str) -> list[str] | None:
    """What to name on mypy's command line for the files in `tree`; None if it has nothing to check there.

    That is nothing if the project's settings name a scope. Otherwise it is each top folder in which a Python file
    changed, and the top-level modules if one of those did.
    """
    settings = _settings(case)
    if any(settings.get(key) for key in _SCOPE_KEYS):
        return []
    exclude = settings.get("exclude")
    patterns = [exclude] if isinstance(exclude, str) else as_list(exclude)
    changed = {_top_folder(path) for path in _sources(case.changes.files, patterns)}
    prefix = case.in_repository(".")
    listed = git.split(case.repository.run("ls-tree", "-r", "-z", "--name-only", tree, f"{prefix}/"))
    present = _sources([path.removeprefix(f"{prefix}/") for path in listed], patterns)
    named = {_top_folder(path) or path for path in present if _top_folder(path) in changed}
    return [f"./{name}" if name.startswith(("-", "@")) else name for name in sorted(named)] or None


def _settings(case: Case) -> Json:
    """mypy's global settings, as they were before the change."""
    for name in _FILES:
        content = (case.content(case.base, case.in_repository(name)) or "").removeprefix("\ufeff")
        with suppress(tomllib.TOMLDecodeError, configparser.Error, KeyError):
            if name.endswith(".toml"):
                return as_object(as_object(tomllib.loads(content + "\n")["tool"])["mypy"])
            parser = configparser.RawConfigParser()
            parser.read_string(content)
            return dict(parser["mypy"])
    return {}


def _sources(paths: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """The Python files among `paths` that mypy would find by itself."""
    found = [path for path in paths if path.endswith((".py", ".pyi")) and not path.startswith(".")]
    for pattern in filter(None, (str(each).strip() for each in exclude)):
        with suppress(re.error):  # mypy reports that itself.
            found = [path for path in found if not re.search(pattern, path)]
    return found


def _top_folder(path: str) -> str:
    """The first folder of a path; empty for a file at the top."""
    return path.partition("/")[0] if "/" in path else ""
