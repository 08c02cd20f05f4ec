"""List primary sessions and chats."""

from typing import Annotated, TypedDict

from meridian.ops import _sessions
from meridian.ops._operation import operation
from meridian.ops._sessions import SessionRow
from meridian.records import conversations
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import table


class SessionList(TypedDict):
    sessions: list[SessionRow]
    truncated: bool


def _text(result: SessionList) -> str:
    if not result["sessions"]:
        return "No primary sessions or chats. `meridian spawn list --all` lists spawns."
    rows = table(
        (each["session_id"], each["kind"], each["status"], each["model"], each["title"]) for each in result["sessions"]
    )
    return f"{rows}\n(more: raise --limit)" if result["truncated"] else rows


@operation("session list", text=_text)
def list_(
    project: Project,
    archived: Annotated[bool, Arg("List the archived ones instead")] = False,
    limit: Annotated[int, Arg("At most this many", low=1)] = 20,
) -> SessionList:
    """List primary sessions and chats, the latest first."""
    reconcile.active(project)
    found = [each for each in conversations.every(project) if each.archived == archived]
    return {"sessions": [_sessions.row(project, each) for each in found[:limit]], "truncated": len(found) > limit}
