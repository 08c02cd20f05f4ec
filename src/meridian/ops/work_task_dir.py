"""The checkout in which a work item's agents work."""

import os
from typing import Annotated, TypedDict

from meridian import work
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.admission import lineage, task_folder
from meridian.store.project import Project


class TaskFolder(TypedDict):
    """`work_id` is the active work item, if there is one."""

    work_id: str | None
    task_dir: str


@operation("work task-dir", text=lambda result: result["task_dir"])
def task_dir(
    project: Project,
    folder: Annotated[str | None, Arg("The checkout for the item's later spawns", positional=True)] = None,
    clear: Annotated[bool, Arg("Go back to the project's own checkout")] = False,
) -> TaskFolder:
    """Print or set the folder in which the active work item's agents work."""
    if folder is not None and clear:
        raise UsageError("both a folder and --clear are given", "Give one of them.")
    name, parent = work.active(project), lineage.parent(project)
    if folder is not None or clear:
        if not name:
            raise MeridianError("no work item is active", "Begin one with `meridian work start LABEL`.")
        work.update(project, name, task_dir="" if folder is None else checked(project, folder))
    item = work.get(project, name or "")
    inherited = parent.plan.options.task_dir if parent.plan else None
    return {"work_id": name, "task_dir": (item and item.task_dir) or inherited or str(project.checkout)}


def checked(project: Project, typed: str) -> str:
    """The full path of a task folder that the caller may choose. Later spawns are then allowed to work there."""
    named = os.path.join(project.cwd, os.path.expanduser(typed))
    folder = task_folder.existing(project, named, "Make it first, for example with `git worktree add`.")
    task_folder.require_permitted(project, folder, lineage.parent(project), is_callers_choice=True)
    task_folder.permit(project, folder)
    return str(folder)
