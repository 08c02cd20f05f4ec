"""What any harness can tell us, in one vocabulary."""

from typing import Literal, NamedTuple

from meridian.records.spawn import Reason
from meridian.shapes import Json


class Session(NamedTuple):
    id: str


class Said(NamedTuple):
    """Text from the model."""

    text: str


class Called(NamedTuple):
    """The model has called a tool."""

    tool: str
    input: Json
    id: str = ""
    """Needed only if a `CallDenied` may follow."""


class Returned(NamedTuple):
    """A tool's result."""

    text: str


class Denied(NamedTuple):
    """A tool call was refused."""

    text: str


class ApprovalRequested(NamedTuple):
    """The agent waits for a person's approval."""

    tool: str


class Heard(NamedTuple):
    """The agent has taken in the message with this id."""

    id: str


class Noted(NamedTuple):
    """News from the harness itself, such as a download or a retry. `fraction` is how far along it is."""

    text: str
    fraction: float | None = None


class Used(NamedTuple):
    """Tokens and money. Input includes what was read from a cache."""

    scope: Literal["step", "estimate", "session", "call", "earlier"]
    """`step` adds up; `estimate` adds up until an exact figure follows; `session` counts all earlier runs too.

    The other two are requests in a harness's log: `call` is of this run, and `earlier` one that `session` includes.
    """
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float | None = None
    id: str = ""
    """Estimates or calls with the same id describe the same request."""
    cache_written: int = 0
    """The part of the input that was written to a cache."""
    model: str = ""
    """The model that served a `call`."""


class Busy(NamedTuple):
    """This many commands run in the background. Each will bring another turn, even after a result."""

    commands: int


class Working(NamedTuple):
    """A turn has begun, so an earlier result is no longer the last word."""


class Finished(NamedTuple):
    report: str | None = None
    """None if the last thing said is the report."""


class Stopped(NamedTuple):
    """The model has stopped. If it called a tool since `Working`, the harness will ask it again, or else exit."""


class Failed(NamedTuple):
    reason: Reason
    message: str
    hopeless: bool = False
    """The harness means to retry, but no retry can help."""
    recoverable: bool = False
    """The harness may go on from it, so it counts only if no further turn begins."""


class Resets(NamedTuple):
    """The quota is spent until this time, in seconds since the epoch."""

    at: float


class Pausing(NamedTuple):
    """The harness was refused for a rate limit, and sleeps this long before it asks again."""

    seconds: float


class Throttled(NamedTuple):
    """A request was refused for a rate limit, and the harness means to try again."""

    message: str
    attempt: int = 0
    """How many have been refused in a row, if the harness says."""


class Waits(NamedTuple):
    """A spawn on a node waits for a quota until this time; None once it goes on."""

    until: float | None


class Learned(NamedTuple):
    """Facts for the record, from one of our own programs that did the work elsewhere."""

    facts: Json


Event = (
    Session
    | Said
    | Called
    | Returned
    | Denied
    | ApprovalRequested
    | Heard
    | Noted
    | Used
    | Busy
    | Working
    | Finished
    | Stopped
    | Failed
    | Resets
    | Pausing
    | Throttled
    | Waits
    | Learned
)


class Piece(NamedTuple):
    """A part of what the model says."""

    text: str


class CallDenied(NamedTuple):
    """The earlier tool call with this id was refused."""

    id: str


Fragment = Piece | CallDenied
"""What becomes an event only with other lines, in `assembly`."""
