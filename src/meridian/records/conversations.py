"""Primary sessions and chats, each as the list of the spawns that are its turns."""

from typing import NamedTuple

from meridian.errors import NotFound
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.records.version import FORMAT_VERSION
from meridian.shapes import as_text
from meridian.store.journal import Journal, now
from meridian.store.project import Project
from meridian.text import one_line


class Conversation(NamedTuple):
    id: str
    """`cN` for a primary session; for a chat, the id of its first spawn."""
    turns: list[Spawn]
    """Oldest first."""
    archived: bool


def every(project: Project) -> list[Conversation]:
    """All conversations, the one with the latest turn first."""
    turns: dict[str, list[Spawn]] = {}
    seen: dict[str | None, tuple[str, Spawn]] = {}  # By spawn id: its conversation's id, and the spawn.
    for spawn in reversed(history.select(project, kind=["primary", "chat"])):
        name, earlier = seen.get(spawn.continues, (spawn.id, spawn))
        if spawn.kind == "primary":
            name = spawn.chat_id if spawn.chat_id and sessions.is_chat_id(spawn.chat_id) else spawn.id
        elif earlier.kind != "chat" or earlier.harness_session_id not in (None, spawn.harness_session_id):
            name = spawn.id  # A fork, which has a session of its own.
        seen[spawn.id] = name, spawn
        turns.setdefault(name, []).append(spawn)
    archived: dict[str, bool] = {}
    for event in _archive_journal(project).events():  # A conversation's last event counts.
        archived[as_text(event.get("session_id"))] = event.get("event") == "archive"
    found = (Conversation(name, spawns, archived.get(name, False)) for name, spawns in turns.items())
    return sorted(found, key=lambda each: -each.turns[-1].number)


def find(project: Project, reference: str) -> Conversation:
    """The conversation named by its own id, by that of one of its spawns, or by a terminal chat's `cN`."""
    found = sorted(every(project), key=lambda each: each.id != reference)  # One with this very id comes first.
    is_session = sessions.is_chat_id(reference)
    for each in found:
        if any(reference == (spawn.chat_id if is_session else spawn.id) for spawn in each.turns):
            return each
    raise NotFound(f"no session '{one_line(reference, 40)}' in {project.root}", "See `meridian session list`.")


def set_archived(project: Project, conversation: Conversation, archived: bool) -> None:
    if archived != conversation.archived:
        name = "archive" if archived else "restore"
        _archive_journal(project).append(
            {"v": FORMAT_VERSION, "event": name, "session_id": conversation.id, "at": now()}
        )


def _archive_journal(project: Project) -> Journal:
    return Journal(project.state / "session-archive.jsonl")
