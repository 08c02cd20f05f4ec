"""How a session is shown."""

from typing import Annotated, TypedDict

from meridian.ops import _titles
from meridian.records.conversations import Conversation
from meridian.records.spawn import Kind, Status
from meridian.schema import Arg
from meridian.store.project import Project

SessionId = Annotated[str, Arg("A primary session (c3), or any spawn of a chat (p7)", positional=True)]


class SessionRow(TypedDict):
    """A primary session or a chat. The status, model and agent are those of its latest spawn."""

    session_id: str
    kind: Kind
    title: str
    status: Status
    model: str
    agent: str | None
    latest_spawn_id: str
    started_at: str | None
    updated_at: str | None
    cost_usd: float | None
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""
    archived: bool


def row(project: Project, conversation: Conversation) -> SessionRow:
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
        "unpriced": sum(spawn.unpriced for spawn in conversation.turns),
        "archived": conversation.archived,
    }
