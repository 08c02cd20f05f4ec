"""Show a session's turns."""

from meridian.ops import _rows, _sessions
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.ops._sessions import SessionId, SessionRow
from meridian.records import conversations
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.running import reconcile
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line


class SessionTurn(SpawnRow):
    prompt: str | None
    report: str | None
    failure_detail: str | None
    undelivered: list[str]
    """Messages that were sent during the turn, and that the agent never read."""


class SessionDetail(SessionRow):
    turns: list[SessionTurn]


def _text(result: SessionDetail) -> str:
    kind = f"{result['kind']}, archived" if result["archived"] else result["kind"]
    turns: list[SessionTurn] = [{**each, "desc": one_line(each["prompt"] or "", 80)} for each in result["turns"]]
    return f"{result['session_id']} ({kind})\n{_rows.rows_text(turns)}"


@operation("session show", text=_text, listed=False)
def show(project: Project, session_id: SessionId) -> SessionDetail:
    """Show the spawns that make up a primary session or a chat."""
    found = conversations.find(project, session_id)
    found = found._replace(turns=reconcile.current(project, found.turns))
    return {**_sessions.row(project, found), "turns": [_turn(project, spawn) for spawn in found.turns]}


def _turn(project: Project, spawn: Spawn) -> SessionTurn:
    folder = Folder.of(project, spawn.id)
    return {
        **_rows.row(spawn),
        "prompt": files.read_text(folder.prompt),
        "report": folder.read_report(),
        "failure_detail": spawn.detail,
        "undelivered": list(folder.facts().undelivered) if spawn.status in ("failed", "cancelled") else [],
    }
