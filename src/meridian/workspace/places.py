"""Where a project's worktrees are: in a folder of its own, outside the project so that no test runner finds them."""

import os
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import worktree as worktree_settings
from meridian.errors import MeridianError
from meridian.store import files, locks, worktree_folders
from meridian.store.project import Project


def path_of(project: Project, name: str) -> Path | None:
    """The worktree of that name, if it has a folder."""
    if "/" in name or name.startswith((".", "-")) or not name:
        raise MeridianError(f"'{name}' cannot name a worktree", "Use letters, digits, dashes and underscores.")
    return next((folder / name for folder in folders(project) if os.path.lexists(folder / name)), None)


def folders(project: Project) -> list[Path]:
    """All the folders that may hold the project's worktrees. The first is where 0.1.0 made them."""
    listed = worktree_folders.listed(project.state)
    return [project.state / "worktrees", *(folder for folder in listed if _claim(project, folder))]


def new_path(project: Project, name: str) -> Path:
    """Where a worktree of that name would be made now."""
    parent = _configured(project)
    project.prepare()
    with locks.locked(project.state / "worktree-folders.flock"):
        for folder in folders(project)[1:]:
            if folder.parent == parent:
                return folder / name
        folder = parent / f"{project.root.name.lstrip('.')}-{os.urandom(3).hex()}"
        folder.mkdir(mode=0o700, parents=True)
        if folder.is_relative_to(project.root):
            files.replace(folder / ".gitignore", "*\n")
        worktree_folders.set_owner(folder, project.root, project.state)
        worktree_folders.add(project.state, folder)
    return folder / name


def _configured(project: Project) -> Path:
    if chosen := settings.read(project, worktree_settings.Settings, without=["setup"]).folder:
        return (project.root / os.path.expanduser(chosen)).resolve()
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state_home, "meridian", "worktrees").resolve()


def _claim(project: Project, folder: Path) -> bool:
    """Whether a folder is this project's. A project that was moved takes its folders along; a copy gets none."""
    owner = worktree_folders.owner(folder)
    if not owner:
        return False
    if owner.state != project.state:
        if folder in worktree_folders.listed(owner.state):
            return owner.state.samefile(project.state)
        worktree_folders.set_owner(folder, project.root, project.state)
    return True
