"""Where a project and its state are."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.store import worktree_folders


class Project(NamedTuple):
    root: Path
    state: Path
    """The `.meridian/` folder. It may not exist yet: call `prepare` before writing."""
    cwd: Path
    """Where the caller stands. Relative paths in a request start here."""

    @property
    def checkout(self) -> Path:
        """The files that the caller sees: its worktree if it is in one, else the project's root."""
        if self.cwd == self.root:
            return self.root
        folders = [self.state / "worktrees", *worktree_folders.listed(self.state)]
        worktree = next((path for path in (self.cwd, *self.cwd.parents) if path.parent in folders), None)
        if not worktree:
            return self.root
        # A worktree holds the whole repository, of which the project may be only a folder.
        top = next((path for path in (self.root, *self.root.parents) if os.path.exists(path / ".git")), self.root)
        return worktree / self.root.relative_to(top)

    @property
    def cache(self) -> Path:
        """Indexes. Deleting or corrupting anything here must change no answer."""
        return self.state / "cache"

    def folder(self, spawn_id: str) -> Path:
        """The folder of one spawn's files."""
        return self.state / "spawns" / spawn_id

    def holds(self, path: str | Path) -> bool:
        """Whether a path is in the state folder, with no link on the way from there."""
        inner = os.path.relpath(path, self.state)
        return os.path.realpath(path) == os.path.join(os.path.realpath(self.state), inner)

    def prepare(self) -> None:
        """Make the state folder, and have git ignore it."""
        from meridian.store import ignore_rules

        if not self.root.is_dir():
            raise MeridianError(f"{self.root} has been moved or deleted", "Run the command where the project is now.")
        self.state.mkdir(parents=True, exist_ok=True)
        ignore_rules.install(self.state)

    def variables(self) -> dict[str, str]:
        """The variables with which another process finds this project."""
        return {"MERIDIAN_REPO_ROOT": str(self.root), "MERIDIAN_STATE_ROOT": str(self.state)}


def user_folder() -> Path:
    """The folder of the user's own settings and of the limits on live spawns. A sandboxed agent cannot write here."""
    return Path(os.environ.get("MERIDIAN_HOME") or os.path.expanduser("~/.meridian")).absolute()


def user_folder_for(state: Path, purpose: str) -> Path:
    """The folder under the user's that belongs to one project's state folder. Its name is stored, so it must stay."""
    import hashlib

    return user_folder() / purpose / hashlib.sha256(bytes(state)).hexdigest()[:16]


def find_project(root: str | os.PathLike[str] | None = None) -> Project:
    """The project at `root`, else at `MERIDIAN_REPO_ROOT`, else around the current folder."""
    inherited = os.environ.get("MERIDIAN_REPO_ROOT")
    if named := root or inherited:
        top = Path(named).expanduser().resolve()
        if not top.is_dir():
            raise MeridianError(f"the project folder {top} does not exist", "Correct MERIDIAN_REPO_ROOT or repo_root.")
    elif owner := _owner_of_worktree(_current_folder()):
        return Project(owner.root, owner.state, _current_folder())
    else:
        top = _enclosing_root(_current_folder())
    # MERIDIAN_STATE_ROOT belongs to the inherited project, so it does not apply if `root` names a different one.
    is_other_project = root and not (inherited and Path(inherited).resolve() == top)
    state = None if is_other_project else os.environ.get("MERIDIAN_STATE_ROOT")
    return Project(top, (top / (state or ".meridian")).resolve(), top if root else _current_folder())


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise MeridianError("the current folder has been deleted", "Change to the project's folder.") from None


def _owner_of_worktree(start: Path) -> worktree_folders.Owner | None:
    """The project, if `start` is in one of its worktrees."""
    for folder in (start, *start.parents):
        if owner := worktree_folders.owner(folder.parent):
            if worktree_folders.owner_of_worktree(folder):
                return owner
            if not owner.root.exists():
                raise MeridianError(
                    f"{folder} is a worktree of {owner.root}, which has been moved or deleted",
                    "Run `meridian gc` once in the project's new place, which links the two again.",
                )
    return None


def _enclosing_root(start: Path) -> Path:
    """The nearest folder at or above `start` that has a marker of a project, such as `.git`; else `start`."""
    outside, is_worktree, _ = str(start).partition("/.meridian/worktrees/")
    if is_worktree:
        return Path(outside)
    home = Path(os.path.expanduser("~"))
    for folder in (start, *start.parents):
        # Stop at a shared folder such as /tmp: anyone can leave a marker there, and Codex's sandbox leaves a `.git`.
        if folder.stat().st_mode & stat.S_ISVTX:
            break
        # The home folder has `.meridian` and `.agents` of its own, which mark no project.
        markers = (".git",) if folder == home else (".git", ".meridian", ".agents/skills")
        if any(os.path.exists(folder / marker) for marker in markers):
            return folder
    return start
