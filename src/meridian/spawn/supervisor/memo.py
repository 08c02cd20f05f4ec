"""The events of a supervisor's memo: the journal from which a successor learns how far a spawn has got.

`state.apply` folds them. An event is stored under its class's name, with its fields as keys, so renaming either
changes the format. Give a new field a default.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from meridian.records.exam import Exam
from meridian.records.facts import Attempt, Check
from meridian.records.proof import Proof
from meridian.records.spawn import Phase
from meridian.records.usage import Usage
from meridian.shapes import Json
from meridian.spawn.output.turns import Turn
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import codec


class Fingerprint(NamedTuple):
    """Enough of a secret to recognise it, and too little to recover it."""

    start: str
    length: int
    digest: str


class Began(NamedTuple):
    """The spawn has left the queue."""

    clock: float
    """By `time.monotonic`."""
    wall: float
    """By `time.time`."""
    fingerprints: Sequence[Fingerprint] = ()
    interactive: bool = False


class ClockMoved(NamedTuple):
    """The start was moved, so that time in which nothing ran counts towards no limit."""

    clock: float


class Adopted(NamedTuple):
    """A successor has taken over."""


class PhaseEntered(NamedTuple):
    phase: Phase


class CheckoutNoted(NamedTuple):
    """The spawn works in its caller's checkout, whose files were these before it started."""

    base: str | None
    in_submodules: Mapping[str, Sequence[int]] = {}


class WorktreeMade(NamedTuple):
    path: str
    branch: str
    cwd: str
    base: str
    conflicts: Sequence[str] = ()
    """The files that a sync has left for the agent to resolve."""


class Warned(NamedTuple):
    text: str


class TurnStarted(NamedTuple):
    turn: Turn
    usage_before: Usage = Usage()
    """What the spawn's earlier turns used."""
    session_before: Usage = Usage()
    """The totals of the session that this turn resumes."""


class MessagesGiven(NamedTuple):
    """Messages for the agent went into a turn's prompt."""

    ids: Sequence[str]
    texts: Sequence[str]


class MessageForwarded(NamedTuple):
    """A message or an approval went to the running harness."""

    id: str
    has_text: bool


class SessionFound(NamedTuple):
    """An interactive harness's session is this one; None if it left none."""

    session: str | None


class StopOrdered(NamedTuple):
    """The supervisor is about to end the harness."""

    stop: Verdict


class TurnEnded(NamedTuple):
    session: str | None
    exit_code: int | None
    session_usage: Usage | None = None
    heard: Sequence[str] = ()
    denials: Sequence[str] = ()


class ReportKept(NamedTuple):
    """The report so far, which goes before whatever the agent says in this turn."""

    turn: int
    report: str


class ChecksRan(NamedTuple):
    checks: Sequence[Check]


class GradedChosen(NamedTuple):
    """These checks are run on the old code too, to grade the work."""

    commands: Sequence[str]


class Graded(NamedTuple):
    proof: Proof


class Examined(NamedTuple):
    """The examiner has started, or its tests have been run."""

    exam: Exam


class Reviewed(NamedTuple):
    review: Json
    """Empty to withdraw the review of an earlier attempt."""


class AttemptEnded(NamedTuple):
    attempt: Attempt


class Repeated(NamedTuple):
    """A turn that an outage stopped before it did anything will run again."""


class Retried(NamedTuple):
    """The agent gets another try, with feedback from the checks or the review."""


class FellBack(NamedTuple):
    """The next model takes over."""

    target: int


class QuotaSpent(NamedTuple):
    """The quota of a model is spent. `prompt`, `session` and `fork` are those of its next turn, after the reset."""

    target: int
    at: float
    """By `time.time`, as is `resets_at`."""
    resets_at: float | None
    refusals: int
    """How many turns in a row a quota has stopped, with no work done between them."""
    has_worked: bool
    prompt: str
    session: str | None
    fork: bool
    session_usage: Usage | None


class QuotaReset(NamedTuple):
    """After a wait of this many seconds, the model whose quota was spent has the task again."""

    target: int
    waited: float


class WaitBegan(NamedTuple):
    """The spawn's clock stands still at `elapsed`, since it waits for a quota."""

    until: float
    """By `time.time`."""
    elapsed: float
    is_own: bool
    """False if it only follows the wait of those who do its work: its children, or its run on a node."""


class WaitEnded(NamedTuple):
    """The clock runs again, from a start that is later by the time waited."""

    clock: float
    wall: float


Event = (
    Began
    | ClockMoved
    | Adopted
    | PhaseEntered
    | CheckoutNoted
    | WorktreeMade
    | Warned
    | TurnStarted
    | MessagesGiven
    | MessageForwarded
    | SessionFound
    | StopOrdered
    | TurnEnded
    | ReportKept
    | ChecksRan
    | GradedChosen
    | Graded
    | Examined
    | Reviewed
    | AttemptEnded
    | Repeated
    | Retried
    | FellBack
    | QuotaSpent
    | QuotaReset
    | WaitBegan
    | WaitEnded
)
_BY_NAME: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}


def to_json(event: Event) -> Json:
    return {"event": type(event).__name__, **codec.encode(event)}


def from_json(line: Json) -> Event | None:
    """The event on a line of the memo; None if it is damaged or of an unknown kind."""
    kind = _BY_NAME.get(line["event"])
    try:
        return codec.decode(kind, line) if kind else None
    except codec.MismatchError:
        return None
