"""Spawns that a person attends: their live events, and their requests for approval.

A conversation is a chain of such spawns, one for each thing that the person says, each continuing the one before.
So the terminal, the web console and an editor all see, and can answer, the same conversation.
"""

from collections import Counter
from typing import TypedDict

from meridian.errors import MeridianError, NotFound
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_object, as_text, parse_object
from meridian.spawn import plan
from meridian.spawn.output.turns import Tail
from meridian.spawn.plan import Private
from meridian.spawn.running import messages
from meridian.store.project import Project


class ApprovalRequest(TypedDict):
    """A tool call that waits for a person's answer."""

    spawn_id: str
    approval_id: str
    tool: str
    input: object


class AnsweredRequest(ApprovalRequest):
    allowed: bool


def events(project: Project, spawn: Spawn, offset: int = 0) -> tuple[list[Json], int]:
    """The lines of its native stream from `offset` on, and the offset at which to go on."""
    tail = Tail(Folder.of(project, spawn.id).output, offset)
    found = [event for event in map(parse_object, tail.lines(final=spawn.done)) if event]
    return found, tail.offset


def approvals(project: Project, spawn: Spawn) -> list[ApprovalRequest]:
    """The requests that wait for an answer."""
    private = _private(project, spawn)
    if not private:
        return []
    asked: dict[str, Json] = {}
    # Counted, since some model servers give the calls of each reply the same ids.
    unanswered = Counter[str]()
    for event in events(project, spawn)[0]:
        if event.get("type") == "approval":
            asked[as_text(event.get("id"))] = event
            unanswered[as_text(event.get("id"))] += 1
        elif event.get("type") == "tool_result":
            asked.pop(as_text(event.get("id")), None)
    unanswered.subtract(as_text(as_object(each.get("control")).get("id")) for each in private.messages.events())
    return [
        {"spawn_id": spawn.id, "approval_id": key, "tool": as_text(event.get("name")), "input": event.get("input")}
        for key, event in asked.items()
        if unanswered[key] > 0
    ]


def stamp(request: ApprovalRequest) -> str:
    """A text that tells a request from a later one with the same id."""
    import hashlib

    return hashlib.sha256(ascii(request).encode()).hexdigest()[:16]


def answer(
    project: Project, spawn: Spawn, approval_id: str | None, allow: bool, seen: str | None = None
) -> AnsweredRequest:
    """Answer one request; without an id, the oldest. With `seen`, only the request that has this stamp."""
    waiting = [each for each in approvals(project, spawn) if approval_id in (None, each["approval_id"])]
    if seen is not None:
        waiting = [each for each in waiting if stamp(each) == seen]
    if not waiting:
        raise NotFound(f"{spawn.id} is not waiting for that approval", "See `meridian spawn approvals`.")
    tell(project, spawn, {"type": "answer", "id": waiting[0]["approval_id"], "allow": allow})
    return {**waiting[0], "allowed": allow}


def tell(project: Project, spawn: Spawn, line: Json) -> None:
    """Pass a raw line to the harness."""
    if not ((private := _private(project, spawn)) and messages.post(private, control=line)):
        raise MeridianError(f"{spawn.id} has ended, or nobody attends it", f"See `meridian spawn show {spawn.id}`.")


def _private(project: Project, spawn: Spawn) -> Private | None:
    held = None if spawn.done else plan.of(project, spawn.id, spawn.process_tag)
    return Private.of(held.process_tag) if held and held.launch.attended else None
