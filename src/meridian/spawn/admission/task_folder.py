"""The rules for a task folder: a folder that an agent works in, in place of the project's own checkout.

An agent may write all of its folder. So one outside the project's repository is a permission, which only a person or
an agent with full access can give.
"""

import os
from pathlib import Path

from meridian.config import trust
from meridian.config.spawn_options import SpawnRequest
from meridian.errors import MeridianError, NotFound, UsageError
from meridian.process.programs import in_sandbox
from meridian.spawn.admission.lineage import Parent
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import git


def existing(project: Project, named: str, advice: str) -> Path:
    """The folder's real path. A relative one starts at the caller's checkout."""
    if not os.path.isdir(project.checkout / named):
        raise NotFound(f"there is no folder {one_line(named, 200)} to work in", advice)
    return (project.checkout / named).resolve()


def require_permitted(project: Project, folder: Path, parent: Parent, *, is_callers_choice: bool) -> None:
    """Refuse a folder that the caller may not hand out. One that a work item names could be any agent's choice."""
    is_callers_own = parent.plan is not None and folder.is_relative_to(parent.plan.launch.cwd)
    if ".git" not in folder.parts and (is_callers_own or is_in_project(project, folder)):
        return
    has_full_access = parent.plan.launch.sandbox == "full-access" if parent.plan else not (parent.id or in_sandbox())
    if not ((is_callers_choice and has_full_access) or trust.is_trusted(project, _trust_name(folder), True)):
        raise MeridianError(
            f"{folder} is neither in this project nor in a worktree of its repository",
            f"The user can allow it by running `meridian work task-dir {folder}` in their own terminal.",
        )


def permit(project: Project, folder: Path) -> None:
    """Let later spawns work in a folder, whoever starts them."""
    if not is_in_project(project, folder):
        trust.grant(project, {_trust_name(folder): True})


def is_in_project(project: Project, folder: Path) -> bool:
    """Whether a folder is part of the project, in its own checkout or in another worktree of its repository."""
    return folder.is_relative_to(project.root) or _place_in_project(project, folder) is not None


def require_suitable(project: Project, folder: Path, options: SpawnRequest) -> None:
    """Refuse options that copy the project's files, where the folder does not hold those files."""
    copying = {
        "--worktree": options.worktree,
        "--on": options.on,
        "--review": options.review or options.reviewer,
        "--examiner": options.examiner,
        "--hidden-check": options.hidden_checks,
        "--proof proven": options.proof == "proven",
    }
    flag = next((flag for flag, value in copying.items() if value), None)
    if flag and _place_in_project(project, folder) != Path():
        raise UsageError(
            f"{flag} needs a whole checkout of this project, and the task folder {folder} is not one",
            f"Leave out {flag}, or give --task-dir {project.root}.",
        )


def _place_in_project(project: Project, folder: Path) -> Path | None:
    """A folder's path below the project's top, in any worktree of its repository. None if it is not there."""
    ours, theirs = git.locate(project.root), git.locate(folder)
    if not (ours and theirs and ours.common.resolve() == theirs.common.resolve()):
        return None
    top = theirs.top / project.root.relative_to(ours.top)
    return folder.relative_to(top) if folder.is_relative_to(top) else None


def _trust_name(folder: Path) -> str:
    return f"the task folder {folder}"
