"""Spawns that have lost their supervisor, or died with it."""

from collections.abc import Iterator

from meridian.errors import MeridianError
from meridian.ops._doctor.finding import Finding
from meridian.process.programs import in_sandbox
from meridian.records import history
from meridian.records.spawn import ACTIVE, Spawn
from meridian.spawn.running import reconcile, waiting
from meridian.store.project import Project

_RECENT = 100
_TRIAL = 3.0
"""For how many seconds a new supervisor is watched."""


def orphans(project: Project) -> Iterator[Finding]:
    """Give a new supervisor to each spawn that lacks one, and name the orphaned spawns that nobody has looked at."""
    stored = history.select(project, status=ACTIVE)
    unwatched = [spawn for spawn in stored if not reconcile.is_watched(project, spawn)]
    for spawn in reconcile.current(project, unwatched):
        if spawn.process_tag or spawn.done:
            yield _after_adoption(project, spawn)
    recent = history.select(project, _RECENT)
    taken_up = {spawn.continues for spawn in recent}
    for spawn in recent:
        if spawn.error == "orphaned" and spawn.kind == "child" and not spawn.collected and spawn.id not in taken_up:
            fix = f"`meridian spawn --continue {spawn.id}` goes on with it; `meridian spawn wait {spawn.id}` drops it."
            yield Finding("warning", f"{spawn.id} was orphaned: it was killed before it had a result", fix)
    if stored and not unwatched:
        yield Finding("ok", f"{len(stored)} active, each with a supervisor")


def _after_adoption(project: Project, spawn: Spawn) -> Finding:
    """Watch a new supervisor for a moment, since one that cannot run also holds the lock at first."""
    try:
        [spawn] = waiting.wait(project, [spawn], 0 if in_sandbox() else _TRIAL)
    except MeridianError as error:
        return Finding("error", error.cause, error.next_step)
    if spawn.done or reconcile.is_watched(project, spawn):
        return Finding("repaired", f"{spawn.id} had lost its supervisor, and is now {spawn.status}")
    fix = "Run `meridian doctor` outside any sandbox, with .meridian/ writable."
    return Finding("warning", f"{spawn.id} has lost its supervisor, and could not be given another", fix)
