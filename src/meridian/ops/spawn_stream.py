"""The raw events of a spawn, for a surface that draws them as they come."""

from typing import Annotated

from meridian.ops._operation import operation
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.shapes import Json, as_text
from meridian.spawn import attending, reconcile
from meridian.store.project import Project


@operation("spawn stream", listed=False)
def stream(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    after: Annotated[int, Arg("The cursor that the last call gave; 0 is the start", low=0, high=2**40)] = 0,
) -> Json:
    """Give the JSON events that a spawn's harness has printed since a cursor."""
    spawn = reconcile.find(project, spawn_id)
    found, cursor = attending.events(project, spawn, after)
    sent = {
        as_text(line["id"]): line.get("text") for line in Folder.of(project, spawn.id).turns.events() if "id" in line
    }
    events = [e | {"text": sent.get(as_text(e.get("id")))} if e.get("type") == "heard" else e for e in found]
    return {"spawn_id": spawn.id, "status": spawn.status, "events": events, "cursor": cursor}
