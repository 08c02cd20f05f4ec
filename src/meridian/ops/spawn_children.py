"""The spawns that one spawn started."""

from typing import Annotated

from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.records import history
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project


@operation("spawn children", text=lambda result: _spawns.rows_text(result["spawns"]) or "It started no spawns.")
def children(project: Project, spawn_id: Annotated[str, Arg("The parent", positional=True)]) -> Json:
    """List the spawns that a spawn started."""
    found = reconcile.current(project, history.select(project, parent_id=[history.find(project, spawn_id).id]))
    return {"spawns": [_spawns.row(spawn) for spawn in found], "truncated": False, "total_count": len(found)}
