"""The lines that pass between the worker and whoever runs it. docs/reference/format.md lists them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict

from meridian.shapes import Json, as_text


class Prompt(NamedTuple):
    """A message from the user."""

    id: str
    text: str


class Compact:
    """A request to shrink the context."""


class Answer(NamedTuple):
    """Whether the tool call `id` may run."""

    id: str
    allow: bool


def parse(line: Json) -> Prompt | Compact | Answer | None:
    """The message in a line of input; None if it is of no known type."""
    match line.get("type"):
        case "user":
            return Prompt(as_text(line.get("id")), as_text(line.get("text")))
        case "compact":
            return Compact()
        case "answer":
            return Answer(as_text(line.get("id")), line.get("allow") is True)
        case _:
            return None


class IdEvent(TypedDict):
    type: Literal["session", "heard"]
    id: str


class TextEvent(TypedDict):
    type: Literal["text", "delta", "denied", "result"]
    text: str


class NoticeEvent(TypedDict):
    type: Literal["notice"]
    text: str
    fraction: NotRequired[float]


class ProgressEvent(TypedDict):
    type: Literal["progress"]


class PauseEvent(TypedDict):
    type: Literal["pause"]
    seconds: float


class CallEvent(TypedDict):
    type: Literal["tool_call", "approval"]
    id: str
    name: str
    input: Json


class Edit(TypedDict):
    path: str
    old: str
    new: str


class ToolResultEvent(TypedDict):
    type: Literal["tool_result"]
    id: str
    text: str
    is_error: bool
    diff: NotRequired[Edit]


class PlanStep(TypedDict):
    text: str
    status: str
    steps: NotRequired[list[str]]


class PlanEvent(TypedDict):
    type: Literal["plan"]
    steps: Sequence[PlanStep]


class UsageEvent(TypedDict):
    type: Literal["usage", "session_cost"]
    input_tokens: NotRequired[int]
    output_tokens: NotRequired[int]
    cached_tokens: NotRequired[int]
    cache_write_tokens: NotRequired[int]
    cost_usd: NotRequired[float | None]


class FactsEvent(TypedDict):
    type: Literal["facts"]
    facts: Json


class ErrorEvent(TypedDict):
    type: Literal["error"]
    reason: str | None
    text: str
    resets_at: NotRequired[float]


Event = (
    IdEvent
    | TextEvent
    | NoticeEvent
    | ProgressEvent
    | PauseEvent
    | CallEvent
    | ToolResultEvent
    | PlanEvent
    | UsageEvent
    | FactsEvent
    | ErrorEvent
)
