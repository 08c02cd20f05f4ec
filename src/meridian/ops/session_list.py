"""List primary sessions and chats."""

from typing import Annotated

from meridian.ops import _sessions
from meridian.ops._operation import operation
from meridian.records import conversations
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project
from meridian.text import table


def _text(result: Json) -> str:
    rows = ([each[key] for key in ("session_id", "kind", "status", "model", "title")] for each in result["sessions"])
    listing = table(rows) + "\n(more: raise --limit)" * result["truncated"]
    return listing or "No primary sessions or chats. `meridian spawn list --all` lists spawns."


@operation("session list", text=_text)
def list_(
    project: Project,
    archived: Annotated[bool, Arg("List the archived ones instead")] = False,
    limit: Annotated[int, Arg("At most this many", low=1)] = 20,
) -> Json:
    """List primary sessions and chats, the latest first."""
    reconcile.active(project)
    found = [each for each in conversations.every(project) if each.archived == archived]
    return {"sessions": [_sessions.row(project, each) for each in found[:limit]], "truncated": len(found) > limit}
