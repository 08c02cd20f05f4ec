"""Which of Meridian's branches still hold work to merge.

One git call lists them, so a spawn whose branch is gone costs nothing. What git says of each of the others is cached
until that branch or one of the user's moves.
"""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.shapes import as_object
from meridian.store import codec, files
from meridian.store.project import Project
from meridian.workspace import git
from meridian.workspace.git import BRANCH_PREFIX, Repository


class Unmerged(NamedTuple):
    """What a merge of a branch's work would bring."""

    state: Literal["open", "merged", "empty"] = "open"
    files: int = 0
    lines: int = 0
    conflicts: Sequence[str] = ()
    """With the user's current branch."""


class Branches:
    def __init__(self, project: Project) -> None:
        self._project, self._main = project, git.locate(project.root)
        self._tips = _tips(self._main) if self._main else {}
        self.ours = [name for name in self._tips if name.startswith(BRANCH_PREFIX)]
        """The names of the spawns' and missions' branches."""
        self._current = _current_branch(project)
        users = [each for each in self._tips.items() if not each[0].startswith(BRANCH_PREFIX)]
        self._stamp = zlib.crc32(ascii([self._current, users]).encode())
        self._cache_file = project.cache / "unmerged.json"
        self._cached = files.read_json(self._cache_file) if self.ours else {}
        self._cache_has_changed = False

    def work(self, spawn: Spawn, branch: str | None) -> Unmerged:
        """What is left to merge on the branch of a spawn, or of the mission that it conducts."""
        if not (self._main and branch and branch in self._tips):
            return Unmerged("empty")
        stamp = [self._stamp, self._tips[branch], spawn.id]
        if (cached := as_object(self._cached.get(branch))).get("stamp") == stamp:
            with suppress(codec.MismatchError):
                return codec.decode(Unmerged, cached)
        try:
            found = self._look(self._main, spawn, branch)
        except (MeridianError, OSError):
            # To compare trees, git has to write, which it cannot in a sandbox or on a full disk.
            return Unmerged()
        self._cached[branch] = codec.encode(found) | {"stamp": stamp}
        self._cache_has_changed = True
        return found

    def save(self) -> None:
        """Store what git has said, for the next command."""
        if self._cache_has_changed:
            with suppress(OSError):
                self._cache_file.parent.mkdir(exist_ok=True)
                files.replace_json(self._cache_file, {k: v for k, v in self._cached.items() if k in self._tips})

    def _look(self, main: Repository, spawn: Spawn, branch: str) -> Unmerged:
        from meridian.workspace import combine, file_diffs, old_work, pending

        series = old_work.series(self._project, branch.removeprefix(BRANCH_PREFIX))
        if not series or series[-1].discarded or series[-1].is_empty:
            return Unmerged("empty")
        targets = {target for work in series for target in work.targets} - {branch}
        if any(pending.is_merged(main, series, self._tips[target]) for target in targets & self._tips.keys()):
            with suppress(OSError):
                history.update(self._project, spawn.id, dealt_with="merged")
            return Unmerged("merged")
        tip = self._tips.get(self._current or "")
        # This is not recorded, since the user may only be trying the work out on that branch.
        if tip and self._current not in targets and pending.is_merged(main, series, tip):
            return Unmerged("merged")
        rest = pending.on(main, series, tip)
        size = file_diffs.size(main, rest.base.tree, rest.result.tree)
        start, end = main.tree_of(rest.base.committed), main.tree_of(rest.result.committed)
        conflicts = combine.trees(main, start, main.tree_of(tip), end).conflicts if tip else []
        return Unmerged("open", size.files, size.lines, conflicts[:20])


def _tips(main: Repository) -> dict[str, str]:
    """The commit of each local branch. Without a git that works, there are none."""
    try:
        listed = main.run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads/")
    except MeridianError:
        return {}
    return {name: commit for name, _, commit in (line.rpartition(" ") for line in listed.split("\n") if line)}


def _current_branch(project: Project) -> str | None:
    """The user's own branch that is checked out. It is read from git's file, which is quicker than running git."""
    checkout = git.locate(project.checkout)
    head = (files.read_text(checkout.git_dir / "HEAD") or "").strip() if checkout else ""
    name = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None
    # A repository that keeps its refs in a table has this placeholder in the file.
    if checkout and name == ".invalid":
        name = checkout.branch()
    return None if name and name.startswith(BRANCH_PREFIX) else name
