"""Cancel a spawn."""

from typing import Annotated, TypedDict

from meridian.ops._operation import operation
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.spawn.running import control, reconcile, relay
from meridian.store.project import Project


class CancelledSpawn(TypedDict):
    """The status is `cancelled`, unless the spawn had ended already."""

    spawn_id: str
    status: Status


def _text(result: CancelledSpawn) -> str:
    if result["status"] == "cancelled":
        return f"{result['spawn_id']} cancelled"
    return f"{result['spawn_id']} had already {result['status']}"


@operation("spawn cancel", text=_text, tool="spawn_cancel", relayed=True)
def cancel(project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)]) -> CancelledSpawn:
    """Stop a spawn, all its processes, and the spawns that it started."""
    if relay.needed():
        return relay.ask(project, "spawn cancel", {"spawn_id": spawn_id})
    spawn = reconcile.find(project, spawn_id)
    control.require_descendant(project, spawn)
    return {"spawn_id": spawn.id, "status": control.cancel(project, spawn).status}
