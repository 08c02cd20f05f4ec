"""Cancel a spawn."""

from typing import Annotated

from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import control, reconcile, relay
from meridian.store.project import Project


def _text(result: Json) -> str:
    return f"{result['spawn_id']} {'' if result['status'] == 'cancelled' else 'had already '}{result['status']}"


@operation("spawn cancel", text=_text, tool="spawn_cancel", relayed=True)
def cancel(project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)]) -> Json:
    """Stop a spawn, all its processes, and the spawns that it started."""
    if relay.needed():
        return relay.ask(project, "spawn cancel", {"spawn_id": spawn_id})
    spawn = reconcile.find(project, spawn_id)
    control.require_descendant(project, spawn)
    return {"spawn_id": spawn.id, "status": control.cancel(project, spawn).status}
