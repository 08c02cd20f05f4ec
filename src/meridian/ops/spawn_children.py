"""The spawns that one spawn started."""

from typing import Annotated, TypedDict

from meridian.ops import _rows
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project


class SpawnChildren(TypedDict):
    spawns: list[SpawnRow]
    truncated: bool
    total_count: int


@operation("spawn children", text=lambda result: _rows.rows_text(result["spawns"]) or "It started no spawns.")
def children(project: Project, spawn_id: Annotated[str, Arg("The parent", positional=True)]) -> SpawnChildren:
    """List the spawns that a spawn started."""
    parent = history.find(project, spawn_id)
    found = reconcile.current(project, history.select(project, parent_id=[parent.id]))
    return {"spawns": [_rows.row(spawn) for spawn in found], "truncated": False, "total_count": len(found)}
