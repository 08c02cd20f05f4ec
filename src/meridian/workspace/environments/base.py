"""The types shared by the modules that copy environments: the `Survey` that each gets, and what it returns."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.workspace import git, snapshot
from meridian.workspace.environments.record import Record
from meridian.workspace.environments.relocation import Relocation
from meridian.workspace.git import Repository

_NEVER_ENTERED = frozenset({".git", ".meridian", "node_modules", "__pycache__", ".yarn", ".tox", ".nox"})
_MADE_BY_A_TOOL = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})

Sharing = Literal["nothing", "binaries", "all"]
"""Which files to hard-link instead of copying, among those that uv or pnpm has hard-linked from its cache.

An edit to a linked file would change the user's too. `binaries` means only large compiled files, which nobody edits.
"""


class Folder(NamedTuple):
    """A folder that both checkouts have."""

    home: Path
    """In the user's checkout."""
    here: Path
    """In the worktree."""
    at_home: Mapping[str, "os.DirEntry[str]"]
    missing: frozenset[str]
    """The names that the user's folder has and the worktree's lacks."""


class Copy(NamedTuple):
    """A file or folder of the user's that the worktree gets a copy of."""

    source: Path
    target: Path
    adapt: Callable[[Path, Relocation], None] | None = None
    """Rewrites the paths in the finished copy, before that is moved to `target`."""
    skip: tuple[str, ...] = ()
    """Names in `source` that are left out."""

    @property
    def is_needed(self) -> bool:
        """Whether the worktree lacks it. A link in the worktree must not lead a copy out of it."""
        return not os.path.lexists(self.target) and self.target.parent.resolve() == self.target.parent


class Update(NamedTuple):
    """A command to run in the worktree whenever the files that an environment was made from have changed."""

    here: Path
    command: str
    inputs: Sequence[str]
    """The files whose change makes the command due. They are relative to `here`, where the command runs."""
    trace: Path | None
    """A path whose time changes whenever the user runs such an install in their own checkout."""
    of: Path | None = None
    """The copy that it updates. If something else is in that place, the command is not run."""
    installer: str | None = None
    """A program, such as uv, that installs over the network unasked. If a check names it, `command` always runs."""

    @property
    def key(self) -> str:
        return f"{self.here}: {self.command}"


class Survey:
    """A worktree and the user's checkout, with the folders that both have."""

    def __init__(
        self,
        main: Repository,
        worktree: Repository,
        cwd: Path,
        env: Mapping[str, str],
        record: Record,
        ask: Callable[[str, Path], str | None],
    ) -> None:
        self.main, self.worktree, self.record = main, worktree, record
        self.cwd = cwd
        """The project's folder in the worktree."""
        self.env = env
        """The environment variables as they are in the user's checkout."""
        self.ask = ask
        """Runs a command in a folder, and gives its output if it succeeds."""
        self.folders = list(_folders(main.top, worktree.top))
        """The folders that both checkouts have, parents first."""

    def at_home(self, here: Path) -> Path:
        return self.main.top / here.relative_to(self.worktree.top)

    def in_worktree(self, home: Path) -> Path | None:
        return self.worktree.top / home.relative_to(self.main.top) if home.is_relative_to(self.main.top) else None

    def files_in(self, here: Path) -> list[str]:
        """The files below a folder of the worktree that git does not ignore, relative to it."""
        prefix = "" if here == self.worktree.top else f"{here.relative_to(self.worktree.top)}/"
        return [name.removeprefix(prefix) for name in self._files if name.startswith(prefix)]

    @cached_property
    def ignored(self) -> list[Path]:
        """What git ignores in the user's checkout and its submodules.

        An ignored folder stands for its content. One that only holds ignored files is listed with them.
        """
        nested = [git.innermost(folder.home) for folder in self.folders[1:] if ".git" in folder.at_home]
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        repositories = [self.main, *filter(None, nested)]
        return [each.top / name for each in repositories for name in git.split(each.run(*listing))]

    @cached_property
    def _files(self) -> list[str]:
        return sorted(git.split(self.worktree.run("ls-files", "-z", "--cached", *snapshot.UNTRACKED)))


def is_a_tools(folder: Path) -> bool:
    """Whether a folder is an environment or a cache, and so holds none of the project's code."""
    return folder.name in _NEVER_ENTERED or any(os.path.exists(folder / name) for name in _MADE_BY_A_TOOL)


def _folders(home_top: Path, top: Path) -> Iterator[Folder]:
    pending = [(home_top, top)]
    while pending:
        home, here = pending.pop()
        at_home, present = _entries(home), _entries(here)
        if here != top and not _MADE_BY_A_TOOL.isdisjoint(at_home):
            continue
        yield Folder(home, here, at_home, frozenset(at_home.keys() - present.keys()))
        for name in sorted((present.keys() & at_home.keys()) - _NEVER_ENTERED, reverse=True):
            if present[name].is_dir(follow_symlinks=False) and at_home[name].is_dir(follow_symlinks=False):
                pending.append((home / name, here / name))


def _entries(folder: Path) -> "dict[str, os.DirEntry[str]]":
    try:
        return {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        return {}
