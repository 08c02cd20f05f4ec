"""A spawn's change as a diff."""

from typing import Annotated

from meridian import notice
from meridian.ops import _changes
from meridian.ops._changes import SpawnDiff
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project


def _text(result: SpawnDiff) -> str:
    _changes.explain(result, is_empty=not (result["changed_files"] or result["diff"]))
    for warning in result["warnings"]:
        notice.warn(warning)
    return result["diff"]


@operation("spawn diff", exact=True, text=_text, tool="spawn_diff")
def diff(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    own: Annotated[bool, Arg("Only this spawn's part, without the spawns that it continues")] = False,
) -> SpawnDiff:
    """Show what a spawn changed: for one in a worktree, all that `merge` would bring."""
    return _changes.of(project, reconcile.find(project, spawn_id), own=own)
