"""A few words by which a person knows a spawn."""

from meridian import secrets
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.text import one_line


def of(project: Project, spawn: Spawn) -> str:
    """Its description, or else the first line of its task."""
    if label := spawn.desc or spawn.task_id:
        return label
    try:
        task = Folder.of(project, spawn.id).read_task()
    except OSError:
        return ""
    return one_line(secrets.mask(task.lstrip().partition("\n")[0]).lstrip("# "))


def of_work(project: Project, spawn: Spawn) -> str:
    """Like `of`, but a spawn with no description that goes on with another's work has that one's title."""
    is_unnamed = spawn.kind == "child" and not (spawn.desc or spawn.task_id)
    return of(project, history.origin(project, spawn) if is_unnamed else spawn)
