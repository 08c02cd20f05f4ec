"""Set the variables that make programs in a worktree use its code, so that no check tests the user's instead."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import parse_object
from meridian.text import one_line
from meridian.workspace import git
from meridian.workspace.environments import cargo
from meridian.workspace.environments.record import Record

_PYTHON_HOOK_FOLDER = str(Path(__file__).with_name("python_hook"))
_TOOLS = r"venv|node_modules|\.meridian"
_SEARCH_PATHS = ("NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH")
_SINGLE_PATHS = ("VIRTUAL_ENV", "UV_PROJECT", "UV_PYTHON", "GOWORK")
_AT_HOME = "MERIDIAN_AT_HOME"


class _Place(NamedTuple):
    main: Path
    """The top of the user's checkout."""
    top: Path
    cwd: Path
    record: Record

    def copy_of(self, virtualenv: str) -> Path | None:
        copy = self.record.virtualenvs.get(os.path.realpath(virtualenv)) if os.path.isabs(virtualenv) else None
        return Path(copy) if copy and os.path.isdir(copy) else None

    def moved(self, path: str) -> str:
        """The worktree's counterpart of a path in the user's checkout; the path itself if there is none."""
        if not os.path.isabs(path):
            return path
        for above in (Path(path), *Path(path).parents[:2]):
            if copy := self.copy_of(str(above)):
                return str(copy / Path(path).relative_to(above))
        if not (real := Path(os.path.realpath(path))).is_relative_to(self.main):
            return path
        own = self.top / real.relative_to(self.main)
        return str(own) if os.path.exists(own) else path


def for_agent(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for an agent that works in `folder`; empty if that is not in a worktree.

    The agent's harness looks for programs on the same PATH, so PATH gets no folder that the agent can write.
    """
    if not (place := _place(folder)):
        return {}
    home = at_home(env)

    def launchers(entry: str) -> str:
        copy = place.copy_of(os.path.dirname(os.path.normpath(entry)))
        return str(place.record.launchers(copy)) if copy and place.record.launchers(copy).exists() else entry

    return _with_originals(
        home, _for_tools(place, home) | {"PATH": os.pathsep.join(map(launchers, _path(place, home)))}
    )


def for_checks(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for a check. Every search path leads to the worktree's folders."""
    if not (place := _place(folder)):
        return {}
    home = at_home(env)
    entries = {name: home[name].split(os.pathsep) for name in _SEARCH_PATHS if name in home}
    entries["PATH"] = _path(place, home)
    paths = {name: os.pathsep.join(map(place.moved, each)) for name, each in entries.items()}
    return _with_originals(home, _for_tools(place, home) | paths)


def at_home(env: Mapping[str, str]) -> dict[str, str]:
    """The variables as they were before this module pointed them to a worktree."""
    originals = parse_object(env.get(_AT_HOME, "{}"))
    restored = {**env, **originals, _AT_HOME: None}
    return {name: value for name, value in restored.items() if isinstance(value, str)}


def warnings(root: Path, commands: Sequence[str]) -> list[str]:
    """A warning for each check that names a folder of the project by its full path.

    The full path of a file gets none, since the file may be a tool.
    """
    named = rf"""{re.escape(str(root))}(/[^\s;&|:)"']*)?(?![^\s;&|:)"'])"""
    return [
        f"the check `{one_line(command, 80)}` names your checkout, so it may not test the worktree; use relative paths"
        for command in commands
        if any(
            os.path.isdir(found[0]) and not re.search(_TOOLS, found[1] or "") for found in re.finditer(named, command)
        )
    ]


def _place(folder: Path) -> _Place | None:
    worktree = git.locate(folder)
    main = git.main_of(worktree.top) if worktree and worktree.ours else None
    return _Place(main.top, worktree.top, folder.resolve(), Record(worktree)) if main and worktree else None


def _path(place: _Place, env: Mapping[str, str]) -> list[str]:
    """The entries of PATH, with the active virtualenv added if it is missing there, as it is under pyenv."""
    entries, active = os.get_exec_path(env), env.get("VIRTUAL_ENV", "")
    if place.copy_of(active) and os.path.realpath(f"{active}/bin") not in map(os.path.realpath, entries):
        return [f"{active}/bin", *entries]
    return entries


def _for_tools(place: _Place, env: Mapping[str, str]) -> dict[str, str]:
    rest = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != _PYTHON_HOOK_FOLDER]
    added = {
        "PYTHONPATH": os.pathsep.join([_PYTHON_HOOK_FOLDER, *rest]),
        "MERIDIAN_CHECKOUTS": f"{place.main}\n{place.top}",
    }
    added |= {name: place.moved(env[name]) for name in _SINGLE_PATHS if name in env}
    # Even with no copy: uv would install the worktree's code into the user's virtualenv.
    if (named := env.get("UV_PROJECT_ENVIRONMENT")) and not (place.cwd / named).resolve().is_relative_to(place.top):
        source = place.main / place.cwd.relative_to(place.top) / named
        added["UV_PROJECT_ENVIRONMENT"] = str(place.copy_of(str(source)) or ".venv")
    if place.record.poetry:
        added["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
    return added | cargo.variables(place.cwd, place.top, env)


def _with_originals(home: Mapping[str, str], added: dict[str, str]) -> dict[str, str]:
    """The added variables, plus one that holds their old values, from which `at_home` restores them."""
    return added | {_AT_HOME: json.dumps({name: home.get(name) for name in added})}
