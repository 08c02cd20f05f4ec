"""A spawn's state, which is found by applying its journal events in order. docs/reference/format.md describes them."""

import re
from typing import Any, Literal, NamedTuple, get_args

from meridian.records.version import require_readable
from meridian.shapes import Json
from meridian.text import encode

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Kind = Literal["child", "primary", "chat", "race", "mission", "evolve"]
Grade = Literal["proven", "unproven", "weakened"]
"""What a spawn's passing checks say of its work."""
Phase = Literal["setup", "working", "checks", "review", "waiting"]
"""What a spawn that has not ended is doing."""
Reason = Literal[
    "harness_error",
    "auth",
    "quota",
    "timeout",
    "stalled",
    "budget",
    "checks",
    "proof",
    "review",
    "conflict",
    "orphaned",
    "setup",
    "blocked",
]
DealtWith = Literal["answered", "merged", "discarded", "dismissed"]
"""Why a spawn's outcome needs nobody any more."""
ACTIVE = ("queued", "running")
FINAL = ("succeeded", "failed", "cancelled")


class Spawn(NamedTuple):
    """Each field has the name that it has in the journal, but for `process_tag`, which is `mark` there."""

    id: str
    status: Status = "queued"
    kind: Kind = "child"
    """`child` for an agent on a task; else the part that it plays, such as `primary`, `chat` or `mission`."""
    model: str = ""
    harness: str = ""
    agent: str | None = None
    desc: str | None = None
    key: str | None = None
    work_id: str | None = None
    chat_id: str | None = None
    parent_id: str | None = None
    root_id: str | None = None
    """The ancestor that heads its tree; None for that one itself."""
    continues: str | None = None
    mission_id: str | None = None
    task_id: str | None = None
    auxiliary: bool = False
    """Whether it is a reviewer or a race's entrant, whose outcome is only a part of its parent's."""
    process_tag: str | None = None
    """A random name for its processes and its private folder. Records of meridian-channel have none."""
    execution_cwd: str | None = None
    branch: str | None = None
    worktree: str | None = None
    harness_session_id: str | None = None
    collected: bool = True
    """Whether its caller has been given its outcome."""
    started_at: str | None = None
    finished_at: str | None = None
    duration_secs: float | None = None
    exit_code: int | None = None
    error: str | None = None
    """A `Reason`, or `cancelled`."""
    detail: str | None = None
    verified: bool | None = None
    """Whether its checks and review passed; None if it had none."""
    grade: Grade | None = None
    """None if its work was not graded."""
    fell_back: bool = False
    """Whether `model` took over from another."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_cost_usd: float | None = None
    dealt_with: DealtWith | None = None
    needs_sync: bool = False
    """Whether the checks have failed on a merge of its work."""
    pull_url: str | None = None
    """The address of the pull request that its work is for."""
    pull_note: str | None = None
    """Why that pull request needs a person."""

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def done(self) -> bool:
        return self.status in FINAL

    @property
    def unpriced(self) -> bool:
        """Whether it has used tokens of a model with no known price, so that its cost is unknown."""
        return self.total_cost_usd is None and bool(self.input_tokens or self.output_tokens)

    @property
    def last_active(self) -> str:
        """When it ended. For a spawn that has not, a text that sorts after every time."""
        return (self.finished_at or self.started_at or "") if self.done else "now"


def _accepted_types(hint: Any) -> tuple[type, ...]:
    """The types of JSON value that a field with this annotation takes."""
    first = (get_args(hint) or (hint,))[0]
    if isinstance(first, str) or get_args(first):
        return (str,)  # A later version may store a kind that this one does not know.
    return (int, float) if first is float else (first,)


_TYPES = {name: _accepted_types(hint) for name, hint in Spawn.__annotations__.items() if name not in ("id", "status")}
_MEASURES = ("duration_secs", "input_tokens", "output_tokens", "total_cost_usd")
_VERDICT = ("finished_at", "exit_code", "error", "detail", "verified", "grade")
_ID = re.compile(r"p[1-9][0-9]{0,14}")


def is_spawn_id(text: object) -> bool:
    return isinstance(text, str) and _ID.fullmatch(text) is not None


def apply(spawn: Spawn | None, event: Json) -> Spawn | None:
    """The state after one event. Unknown kinds, unknown keys and values of a wrong type change nothing."""
    if event.get("event") not in ("start", "update", "finalize"):
        return spawn
    require_readable(event)
    given: Json = event | {"process_tag": event.get("mark")}
    values = {key: value for key, value in given.items() if type(value) in _TYPES.get(key, ()) and _is_storable(value)}
    status = event.get("status")
    match event.get("event"), spawn:
        case "start", None:
            return Spawn(event["id"], "running" if status == "running" else "queued", **values)
        case "update", Spawn() as spawn if spawn.done:
            return spawn._replace(**{key: value for key, value in values.items() if key not in _VERDICT})
        case "update", Spawn() as spawn:
            return spawn._replace(status=status if status in ACTIVE else spawn.status, **values)
        case "finalize", Spawn() as spawn if spawn.done:
            # The first verdict stands. A later one may only add measurements.
            return spawn._replace(**{key: value for key, value in values.items() if key in _MEASURES})
        case "finalize", Spawn() as spawn if status in FINAL:
            # `dealt_with` is cleared: if a person dismissed the spawn while it ran, they have not seen this outcome.
            return spawn._replace(dealt_with=None)._replace(status=status, **values)
        case _:
            return spawn


def _is_storable(value: str | float) -> bool:
    """False for NULs, lone surrogates, NaN and huge numbers, which paths, SQLite or strict JSON cannot hold."""
    if isinstance(value, str):
        return "\0" not in value and (value.isascii() or encode(value).decode() == value)
    return abs(value) < 1e18
