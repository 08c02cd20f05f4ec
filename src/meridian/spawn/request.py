"""What a caller asks of a new spawn, and the part that it plays."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.config.spawn_options import SpawnRequest
from meridian.process.entry_points import Program
from meridian.records.spawn import Kind

__all__ = ["Role", "SpawnRequest"]


class Role(NamedTuple):
    """How our own programs, such as a mission's conductor, place a spawn. Callers cannot set these."""

    kind: Kind = "child"
    program: Program | None = None
    """One of our programs, to run instead of an agent. It speaks the native stream and gets the prompt on stdin."""
    command: Sequence[str] = ()
    """What to run in place of a vendor's program."""
    exempt: bool = False
    """It is part of its parent's job, like a reviewer, and so takes up neither depth nor room in the tree."""
    entrant: bool = False
    """It runs in a race. If it wins, the race reports its outcome."""
    sealed: bool = False
    """It is an examiner: it has no checks, and its parent must not see its work."""
    attended: bool = False
    """A person is watching, and can approve what the agent asks for."""
    in_place: bool = False
    """It works in its caller's folder, whichever the spawn that it continues had: its caller holds that one now."""
    untrusted: bool = False
    """It goes on with what an agent in a sandbox asked for, whoever starts it now."""
    confined: bool = False
    """It goes on with what a confined agent asked for, whoever starts it now."""
    base: str | None = None
    """The commit that its worktree starts from."""
    is_sent_back: bool = False
    """Its prompt is a failure to mend. If its agent then changes nothing, another try would say the same again."""
    sync_onto: str | None = None
    """The commit that the work which it continues is first moved onto."""
    mission_id: str | None = None
    task_id: str | None = None
    task: str = ""
    """The task as its author wrote it, if the request's prompt also holds material or instructions of ours."""
    quotes_issue: bool = False
    """Its prompt holds the text of its issue already."""
    replaced_by: str | None = None
    """A commit on top of `base` that takes the place of the work which it continues, such as a pull request's head."""
    conflicts: Sequence[str] = ()
    """The files that are in conflict in that commit."""
