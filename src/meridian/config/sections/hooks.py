"""Commands that run when something happens. Each gets the event as JSON on stdin."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    spawn_end: Annotated[tuple[str, ...], Arg("Run when a spawn has its verdict", guarded=True)] = ()
    mission_end: Annotated[tuple[str, ...], Arg("Run when a mission has ended", guarded=True)] = ()
    needs_person: Annotated[
        tuple[str, ...],
        Arg(
            "Run when an agent asks a person, waits for approval, or fails on a key, a quota or a conflict",
            guarded=True,
        ),
    ] = ()
