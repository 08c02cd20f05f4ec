"""Put a session out of sight."""

from typing import Annotated, TypedDict

from meridian.ops._operation import operation
from meridian.ops._sessions import SessionId
from meridian.records import conversations
from meridian.schema import Arg
from meridian.store.project import Project


class ArchivedSession(TypedDict):
    session_id: str
    archived: bool


def _text(result: ArchivedSession) -> str:
    name = result["session_id"]
    return f"Archived {name}. --restore brings it back." if result["archived"] else f"Restored {name}."


@operation("session archive", text=_text, listed=False)
def archive(
    project: Project,
    session_id: SessionId,
    restore: Annotated[bool, Arg("Bring it back into the list")] = False,
) -> ArchivedSession:
    """Hide a session from the list. Nothing is stopped or deleted, and search still finds it."""
    found = conversations.find(project, session_id)
    conversations.set_archived(project, found, not restore)
    return {"session_id": found.id, "archived": not restore}
