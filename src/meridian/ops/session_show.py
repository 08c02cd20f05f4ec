"""Show a session's turns."""

from meridian.ops import _sessions, _spawns
from meridian.ops._operation import operation
from meridian.ops._sessions import SessionId
from meridian.records import conversations
from meridian.records.folder import Folder
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line


def _text(result: Json) -> str:
    heading = f"{result['session_id']} ({result['kind']}{', archived' * result['archived']})"
    turns = [each | {"desc": one_line(each["prompt"] or "", 80)} for each in result["turns"]]
    return f"{heading}\n{_spawns.rows_text(turns)}"


@operation("session show", text=_text, listed=False)
def show(project: Project, session_id: SessionId) -> Json:
    """Show the spawns that make up a primary session or a chat."""
    found = conversations.find(project, session_id)
    found = found._replace(turns=reconcile.current(project, found.turns))
    turns = [
        _spawns.row(spawn)
        | {"prompt": files.read_text(folder.prompt), "report": folder.read_report(), "failure_detail": spawn.detail}
        for spawn, folder in ((spawn, Folder.of(project, spawn.id)) for spawn in found.turns)
    ]
    return _sessions.row(project, found) | {"turns": turns}
