"""Wait for verdicts. The release of a spawn's lock is what wakes a waiter."""

import math
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from meridian.errors import NotFound
from meridian.process.programs import in_sandbox
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, is_spawn_id
from meridian.spawn.running import reconcile
from meridian.store import locks
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.spawn.supervisor.failing import Losses

_LONGEST_CHAIN = 50


def caller() -> str | None:
    """The spawn that this process runs in."""
    spawn_id = os.environ.get("MERIDIAN_SPAWN_ID")
    return spawn_id if is_spawn_id(spawn_id) else None


def wait(
    project: Project,
    spawns: Sequence[Spawn],
    timeout: float = math.inf,
    *,
    any_one: bool = False,
    tick: Callable[[list[Spawn]], None] | None = None,
    until: Callable[[], bool] | None = None,
) -> list[Spawn]:
    """The spawns as they stand once all have ended, or any one, or the time is up. `tick` sees them twice a second.

    The wait also ends once `until` is true, which is asked ten times a second.
    Raises MeridianError if one of them can get no supervisor, and so would never end.
    """
    deadline = time.monotonic() + timeout
    pause = 0.1 if until else 0.5 if tick else 30
    setbacks = 0
    losses: dict[str, Losses] = {}
    while True:
        _count_losses(project, spawns, losses)
        unfinished = sum(not spawn.done for spawn in spawns)
        spawns = reconcile.current(project, spawns, patience=min(3, deadline - time.monotonic()))
        pending = [Folder.of(project, spawn.id).lock for spawn in spawns if not spawn.done]
        left = deadline - time.monotonic()
        if not pending or (any_one and len(pending) < len(spawns)) or left <= 0 or (until and until()):
            return spawns
        if tick:
            fresh = history.get_many(project, (spawn.id for spawn in spawns))
            tick([fresh.get(spawn.id, spawn) for spawn in spawns])
        if all(map(locks.is_held, pending)):
            from meridian.store import watch

            watch.until_released(pending, min(left, pause))
        elif len(pending) == unfinished:
            _require_records(project, spawns)
            # This process cannot give it a supervisor, or each new one dies, as on a full disk.
            setbacks += 1
            time.sleep(min(left, 0.02 * setbacks, 1))


def _count_losses(project: Project, spawns: Sequence[Spawn], losses: "dict[str, Losses]") -> None:
    unwatched = [spawn for spawn in spawns if not spawn.done and not reconcile.is_watched(project, spawn)]
    if not unwatched or in_sandbox():  # A process in a sandbox starts no supervisors.
        return
    for spawn in history.get_many(project, (spawn.id for spawn in unwatched)).values():
        if spawn.process_tag and not spawn.done:
            from meridian.spawn.supervisor.failing import Losses

            losses.setdefault(spawn.id, Losses(project, spawn)).add()


def _require_records(project: Project, spawns: Sequence[Spawn]) -> None:
    stored = history.get_many(project, (spawn.id for spawn in spawns))
    if erased := [spawn.id for spawn in spawns if spawn.id not in stored]:
        raise NotFound(
            f"the record of {', '.join(erased)} was deleted from {project.state}, as `git clean -x` would do",
            "That stops a spawn. Look at what it changed, and start it again, perhaps with --worktree.",
        )


def uncollected(project: Project) -> list[Spawn]:
    """The caller's own children whose outcome it has not been given, oldest first."""
    return history.select(project, collected=[False], parent_id=own_ids(project))[::-1]


def collect(project: Project, spawns: Sequence[Spawn]) -> None:
    """Record that the caller has been given these outcomes."""
    for spawn in unread(project, spawns):
        history.update(project, spawn.id, collected=True)


def unread(project: Project, spawns: Sequence[Spawn]) -> list[Spawn]:
    """Those of the spawns whose outcome the caller has yet to collect.

    The user's shell and primary sessions may also collect the children of a primary session that has ended.
    """
    if not (ended := [spawn for spawn in spawns if spawn.done and not spawn.collected]):
        return []
    owners = own_ids(project)
    if not caller() or os.environ.get("MERIDIAN_DEPTH") == "0":
        parents = history.get_many(project, {spawn.parent_id for spawn in ended if spawn.parent_id}).values()
        owners += [None, *(parent.id for parent in parents if parent.kind == "primary" and parent.done)]
    return [spawn for spawn in ended if spawn.parent_id in owners]


def own_ids(project: Project) -> list[str | None]:
    """The ids of the caller and of the spawns that it continues, whose children are now its own."""
    found = [caller()]
    while len(found) < _LONGEST_CHAIN and found[-1]:
        spawn = history.get(project, found[-1])
        if not (spawn and spawn.continues):
            break
        found.append(spawn.continues)
    return found
