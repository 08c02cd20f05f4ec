"""Put a session out of sight."""

from typing import Annotated

from meridian.ops._operation import operation
from meridian.ops._sessions import SessionId
from meridian.records import conversations
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project


def _text(result: Json) -> str:
    name = result["session_id"]
    return f"Archived {name}. --restore brings it back." if result["archived"] else f"Restored {name}."


@operation("session archive", text=_text, listed=False)
def archive(
    project: Project,
    session_id: SessionId,
    restore: Annotated[bool, Arg("Bring it back into the list")] = False,
) -> Json:
    """Hide a session from the list. Nothing is stopped or deleted, and search still finds it."""
    found = conversations.find(project, session_id)
    conversations.set_archived(project, found, not restore)
    return {"session_id": found.id, "archived": not restore}
