"""Read spawns, and give a new supervisor to each that has lost its own: it has no verdict, and its lock is free."""

import os
from collections.abc import Iterable
from contextlib import suppress

from meridian.process.programs import in_sandbox
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import ACTIVE, Spawn
from meridian.store import files, locks
from meridian.store.journal import now
from meridian.store.project import Project

# How long a reader gives new supervisors to judge harnesses that have ended, so that its answer is already final.
_PATIENCE = 3.0


def find(project: Project, reference: str) -> Spawn:
    return current(project, [history.find(project, reference)])[0]


def active(project: Project, **where: list[object]) -> list[Spawn]:
    """The spawns that are really queued or running."""
    stored = history.select(project, history.END, history.END, status=ACTIVE, **where)
    return [spawn for spawn in current(project, stored) if not spawn.done]


def is_watched(project: Project, spawn: Spawn) -> bool:
    """Whether the spawn has a supervisor, or is still with its launcher."""
    return locks.is_held(Folder.of(project, spawn.id).lock)


def current(project: Project, spawns: Iterable[Spawn], patience: float = _PATIENCE) -> list[Spawn]:
    """The same spawns, after giving a supervisor to each that has none."""
    spawns = list(spawns)
    unwatched = [each for each in spawns if not each.done and not is_watched(project, each)]
    if not unwatched:
        return spawns
    # From inside a sandbox a new supervisor would die with this command, and could not see the harness.
    if not in_sandbox():
        for spawn in unwatched:
            with suppress(OSError):  # On a full or read-only disk, a reader reports what is stored.
                if spawn.process_tag:
                    _adopt(project, spawn)
                else:
                    _close_old(project, spawn)
        _await_verdicts([Folder.of(project, spawn.id) for spawn in unwatched], patience)
    fresh = history.get_many(project, (spawn.id for spawn in unwatched))
    return [fresh.get(spawn.id, spawn) for spawn in spawns]


def _adopt(project: Project, spawn: Spawn) -> None:
    from meridian.spawn import plan
    from meridian.spawn.starting.environment import start_supervisor

    folder = Folder.of(project, spawn.id)
    folder.ensure()
    if (lock := locks.try_lock(folder.lock)) is None:
        return
    try:
        # The verdict may have come between our reading the record and taking the lock.
        if (fresh := history.get(project, spawn.id)) and not fresh.done:
            held = plan.of(project, fresh.id, fresh.process_tag)
            start_supervisor(project, fresh, "adopt", [lock], held.withheld if held else ())
    finally:
        os.close(lock)


def _await_verdicts(folders: list[Folder], patience: float) -> None:
    """Give the new supervisors a moment to judge the harnesses that have already ended."""
    import time

    from meridian.store import watch

    deadline = time.monotonic() + patience
    for folder in folders:
        if not locks.is_held(folder.harness_lock) and (left := deadline - time.monotonic()) > 0:
            watch.until_released([folder.lock], left)


def _close_old(project: Project, spawn: Spawn) -> None:
    """Fail a dead spawn of meridian-channel. Its PIDs prove nothing, but a live one holds a session's lock."""
    sessions = project.state / "sessions"
    if any(locks.is_held(sessions / name) for name in files.names(sessions) if name.endswith(".lock")):
        return
    journal = history.journal(project)
    with journal.lock():
        if (fresh := history.get(project, spawn.id)) and not fresh.done:
            verdict = {"status": "failed", "exit_code": 1, "error": "orphan_run", "finished_at": now()}
            journal.append_locked(history.event("finalize", spawn.id, **verdict))
