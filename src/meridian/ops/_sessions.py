"""How a session is shown."""

from typing import Annotated

from meridian.ops import _titles
from meridian.records.conversations import Conversation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project

SessionId = Annotated[str, Arg("A primary session (c3), or any spawn of a chat (p7)", positional=True)]


def row(project: Project, conversation: Conversation) -> Json:
    first, latest = conversation.turns[0], conversation.turns[-1]
    costs = [spawn.total_cost_usd for spawn in conversation.turns if spawn.total_cost_usd is not None]
    return {
        "session_id": conversation.id,
        "kind": first.kind,
        "title": _titles.of(project, first),
        "status": latest.status,
        "model": latest.model,
        "agent": latest.agent,
        "latest_spawn_id": latest.id,
        "started_at": first.started_at,
        "updated_at": latest.finished_at or latest.started_at,
        "cost_usd": round(sum(costs), 8) if costs else None,
        "archived": conversation.archived,
    }
