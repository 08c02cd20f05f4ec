"""Spawns that have lost their supervisor, or died with it."""

from collections.abc import Iterator

from meridian.ops._doctor.finding import Finding
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import ACTIVE, Spawn
from meridian.spawn import reconcile
from meridian.store import locks
from meridian.store.project import Project

_RECENT = 100


def orphans(project: Project) -> Iterator[Finding]:
    """Like any reader, this gives a new supervisor to each spawn that lacks one."""
    stored = history.select(project, status=ACTIVE)
    unwatched = [spawn for spawn in stored if not _is_watched(project, spawn)]
    for spawn in reconcile.current(project, unwatched):
        if spawn.done or _is_watched(project, spawn):
            yield Finding("repaired", f"{spawn.id} had lost its supervisor, and is now {spawn.status}")
        elif spawn.mark:
            fix = "Run `meridian doctor` outside any sandbox, with .meridian/ writable."
            yield Finding("warning", f"{spawn.id} has lost its supervisor, and could not be given another", fix)
    recent = history.select(project, _RECENT)
    taken_up = {spawn.continues for spawn in recent}
    for spawn in recent:
        if spawn.error == "orphaned" and spawn.kind == "child" and not spawn.collected and spawn.id not in taken_up:
            fix = f"`meridian spawn --continue {spawn.id}` goes on with it; `meridian spawn wait {spawn.id}` drops it."
            yield Finding("warning", f"{spawn.id} was orphaned: it was killed before it had a result", fix)
    if stored and not unwatched:
        yield Finding("ok", f"{len(stored)} active, each with a supervisor")


def _is_watched(project: Project, spawn: Spawn) -> bool:
    return locks.is_held(Folder.of(project, spawn.id).lock)
