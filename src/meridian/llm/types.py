"""What every model back end takes and gives."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from meridian.config.choices import Effort
from meridian.errors import MeridianError
from meridian.shapes import Json

Role = Literal["system", "user", "assistant", "tool"]
ToolProtocol = Literal["native", "constrained", "text"]
Finish = Literal["stop", "tool_calls", "length", "aborted"]
Reason = Literal[
    "auth", "quota", "context_overflow", "outage", "unsupported", "garbled", "turn_order", "filtered", "other"
]


class ModelError(MeridianError):
    """A call failed, and repeating it will not help.

    `unsupported`: tools or a schema were refused. `garbled`: the server could not parse its own model's tool call.
    `turn_order`: the model's template wants the user and the assistant to speak strictly in turn.
    """

    def __init__(self, reason: Reason, cause: str, next_step: str, resets_at: float | None = None) -> None:
        super().__init__(cause, next_step)
        self.reason: Reason = reason
        self.resets_at = resets_at
        """When a spent quota resets, in seconds since the epoch, if the server said."""
        self.usage: Usage | None = None
        """What the failed request cost, if the server said."""


def no_room(prompt: int, context: int) -> ModelError:
    """The error for a prompt that fills the whole context."""
    return ModelError(
        "context_overflow",
        f"the prompt's {prompt} tokens leave no room for a reply in a context of {context}",
        "Shorten the task or its files, or raise --budget or --vram.",
    )


class ToolSpec(NamedTuple):
    """A tool as it is described to a model."""

    name: str
    description: str
    parameters: Json
    """A JSON schema."""


class ToolCall(NamedTuple):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, so possibly malformed."""


class Message(NamedTuple):
    """One message of a conversation."""

    role: Role
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    """In a `tool` message, the call that it answers."""
    echo: Json | None = None
    """In an `assistant` message, the `echo` of its reply."""


class Usage(NamedTuple):
    """What one request and its reply cost."""

    input_tokens: int = 0
    """The whole prompt, cached part included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    """Only if the server states it."""
    cache_write_tokens: int = 0
    """The part of the prompt that was written to the provider's cache, which costs extra."""


class Request(NamedTuple):
    """Everything that is sent to a model for one reply."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None
    """Constrains the reply's text. Some servers ignore it without a word, so the text must still be checked."""
    max_tokens: int | None = None
    effort: Effort | None = None
    temperature: float | None = None


class Reply(NamedTuple):
    """A model's whole answer to one request."""

    text: str
    thinking: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    finish: Finish = "stop"
    echo: Json | None = None
    """Signed thinking blocks and the like, which the provider wants back along with this turn."""

    def message(self) -> Message:
        return Message("assistant", self.text, self.tool_calls, echo=self.echo)


OnText = Callable[[str, bool], bool | None]
"""Gets each new piece of a reply, and whether it is an aside: thinking, or part of a call.

Returning True ends the reply as `aborted`.
"""


class Notify(Protocol):
    """A way to tell the user what a back end is doing."""

    def __call__(self, text: str, fraction: float | None = None, /) -> None:
        """A notice; or, with a fraction, the progress of the job that `text` names."""


class Model(Protocol):
    """What the worker needs of a back end."""

    context: int
    """How many tokens a request and its reply may hold together."""
    protocol: ToolProtocol
    """How to offer tools: what `models probe` found, or else the back end's best guess."""
    parameters: int
    """How many weights the model has; 0 if the back end does not say."""

    def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Stream one reply. Temporary failures are retried inside; the others raise `ModelError`."""
        ...

    def count(self, request: Request) -> int:
        """The tokens of the prompt: exact where there is a tokenizer, else an estimate that errs high."""
        ...

    def unload(self) -> None:
        """Free the model and its turn on this machine, as before waiting for a child. The next call loads it again."""
