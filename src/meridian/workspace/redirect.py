"""Make what runs in a worktree use the worktree's code. Else a check would pass or fail by the main checkout's."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from meridian.store import files
from meridian.text import one_line
from meridian.workspace import git
from meridian.workspace.git import Repository

_HOOK = str(Path(__file__).with_name("python_hook"))
_TOOLS = r"venv|node_modules|\.meridian"
_SEARCH_PATHS = ("PATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH")


def for_python(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that turn editable installs, and PYTHONPATH, to the worktree that holds a folder, if one does."""
    if not (checkouts := _checkouts(folder)):
        return {}
    rest = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != _HOOK]
    return {"PYTHONPATH": os.pathsep.join([_HOOK, *rest]), "MERIDIAN_CHECKOUTS": "\n".join(map(str, checkouts))}


def for_checks(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Those, and the other search paths. Not for a harness, which would be looked for in what its agent can write."""
    if not (checkouts := _checkouts(folder)):
        return {}
    main, worktree = checkouts

    def moved(entry: str) -> str:
        if not (os.path.isabs(entry) and (real := Path(os.path.realpath(entry))).is_relative_to(main)):
            return entry
        own = worktree / real.relative_to(main)
        return str(own) if os.path.exists(own) else entry

    paths = {name: os.pathsep.join(map(moved, env[name].split(os.pathsep))) for name in _SEARCH_PATHS if name in env}
    return paths | for_python(folder, env)


def link_packages(worktree: Repository) -> None:
    """Repeat the links to the packages of an npm or Yarn workspace: Node would go up and follow the main checkout's."""
    if not (checkouts := _checkouts(worktree.top)):
        return
    main = checkouts[0]
    for modules in (above / "node_modules" for above in worktree.top.parents if above.is_relative_to(main)):
        names = files.names(modules)
        names += [f"{scope}/{name}" for scope in names if scope[0] == "@" for name in files.names(modules / scope)]
        for link in (modules / name for name in names if os.path.islink(modules / name)):
            package, copy = Path(os.path.realpath(link)), worktree.top / link.relative_to(main)
            is_own = package.is_relative_to(main) and "node_modules" not in package.relative_to(main).parts
            if is_own and not os.path.lexists(copy) and copy.parent.resolve() == copy.parent:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.symlink_to(os.path.relpath(worktree.top / package.relative_to(main), copy.parent))


def warnings(root: Path, commands: Sequence[str]) -> list[str]:
    """For checks that name a folder of the project by its full path. A single file is more likely meant, as a tool."""
    named = rf"""{re.escape(str(root))}(/[^\s;&|:)"']*)?(?![^\s;&|:)"'])"""
    return [
        f"the check `{one_line(command, 80)}` names your checkout, so it may not test the worktree; use relative paths"
        for command in commands
        if any(
            os.path.isdir(found[0]) and not re.search(_TOOLS, found[1] or "") for found in re.finditer(named, command)
        )
    ]


def _checkouts(folder: Path) -> tuple[Path, Path] | None:
    """The top of the main checkout, and of our worktree."""
    worktree = git.locate(folder)
    main = git.main_of(worktree.top) if worktree and worktree.ours else None
    return (main.top, worktree.top) if main and worktree else None
