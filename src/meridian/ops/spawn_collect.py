"""Mark outcomes as seen. It is an operation so that an agent in a read-only place can have it relayed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, TypedDict

from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.process.programs import in_sandbox
from meridian.records import history
from meridian.schema import Arg
from meridian.spawn.running import waiting
from meridian.store.project import Project


class CollectedSpawns(TypedDict):
    spawn_ids: Sequence[str]


@operation("spawn collect", text=lambda result: "", relayed=True, listed=False)
def collect(
    project: Project, spawn_ids: Annotated[Sequence[str], Arg("Spawns of yours", positional=True)]
) -> CollectedSpawns:
    """Mark finished spawns as seen, so that a bare `wait` leaves them out."""
    try:
        waiting.collect(project, list(history.get_many(project, spawn_ids).values()) if spawn_ids else [])
    except OSError:
        # Where the journal cannot be written, the worst outcome is that a later bare `wait` shows them again.
        if in_sandbox():
            from meridian.spawn.running import relay

            with suppress(MeridianError):
                relay.ask(project, "spawn collect", {"spawn_ids": spawn_ids})
    return {"spawn_ids": spawn_ids}
