"""A turn of a chat as JSON, for a screen that runs in another program."""

from typing import Annotated, Literal, TypedDict, assert_never

from meridian.chat.turn import Call, Event, Notice, Outcome, Steps, Turn, UserMessage, Words
from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn.running import reconcile
from meridian.store.project import Project


class UserEvent(TypedDict):
    type: Literal["user"]
    text: str


class AssistantEvent(TypedDict):
    """A piece of a reply. `ends` is true for its last."""

    type: Literal["assistant"]
    text: str
    ends: bool


class NoticeEvent(TypedDict):
    type: Literal["notice"]
    text: str
    fraction: float | None


class PlanEvent(TypedDict):
    type: Literal["plan"]
    steps: list[Json]


class ToolCallEvent(TypedDict):
    type: Literal["tool_call"]
    number: int
    tool: str
    subject: str
    input: Json


class FileChange(TypedDict):
    path: str
    old: str
    new: str


class ToolResultEvent(TypedDict):
    """The result of the call with the same `number`."""

    type: Literal["tool_result"]
    number: int
    text: str
    failed: bool
    diff: FileChange | None


TurnEvent = UserEvent | AssistantEvent | NoticeEvent | PlanEvent | ToolCallEvent | ToolResultEvent


class TurnEvents(TypedDict):
    spawn_id: str
    status: Status
    events: list[TurnEvent]
    cursor: int


@operation("chat events", listed=False)
def events(
    project: Project,
    spawn_id: Annotated[str, Arg("A turn of a chat", positional=True)],
    after: Annotated[int, Arg("The cursor that the last call gave; 0 is the start", low=0)] = 0,
) -> TurnEvents:
    """Give what has been said and done in one turn of a chat since a cursor."""
    turn = Turn(project, reconcile.find(project, spawn_id))
    if turn.spawn.kind != "chat":
        raise MeridianError(f"{turn.spawn.id} is not a turn of a chat", f"See `meridian spawn log {turn.spawn.id}`.")
    found = turn.replay()
    shown = [_shown(event) for event in _joined(found[after:])]
    return {"spawn_id": turn.spawn.id, "status": turn.spawn.status, "events": shown, "cursor": len(found)}


def _joined(found: list[Event]) -> list[Event]:
    """The events, with the pieces of each reply as one."""
    joined: list[Event] = []
    for event in found:
        if isinstance(event, Words) and joined and isinstance(last := joined[-1], Words) and not last.ends:
            joined[-1] = Words(last.text + event.text, event.ends)
        else:
            joined.append(event)
    return joined


def _shown(event: Event) -> TurnEvent:
    match event:
        case UserMessage(text):
            return {"type": "user", "text": text}
        case Words(text, ends):
            return {"type": "assistant", "text": text, "ends": ends}
        case Notice(text, fraction):
            return {"type": "notice", "text": text, "fraction": fraction}
        case Steps(steps):
            return {"type": "plan", "steps": steps}
        case Call(number, _, tool, given):
            return {"type": "tool_call", "number": number, "tool": tool, "subject": event.subject, "input": given}
        case Outcome(call, text, failed, change):
            diff = FileChange(path=change.path, old=change.old, new=change.new) if change else None
            return {"type": "tool_result", "number": call.number, "text": text, "failed": failed, "diff": diff}
        case _:
            assert_never(event)
