"""Slots shared by all projects on the machine, first come first served, with no daemon.

Each spawn in a limited pool holds a lock on a ticket, whose name says all that the others need to know. The harness's
wrapper holds it too, so a slot stays taken while a harness outlives its supervisor, and is freed when both are gone.

A running spawn with a descendant that wants a slot is probably waiting for it. So it lends its slot: spawns nested
under a ticket do not count it. Every slot that they do count is then held by a spawn that can finish by itself.
"""

import os
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from meridian.spawn.plan import SpawnPlan, Target
from meridian.store import files, locks
from meridian.store.project import user_folder

# A ticket's name has to fit a file's name, so it has only the start of each process tag, and the nearest ancestors.
_TAG_LENGTH = 10
_MOST_ANCESTORS = 18


class Ticket(NamedTuple):
    number: int
    pool: str
    running: bool
    process_tag: str
    ancestors: Sequence[str]

    @property
    def path(self) -> Path:
        state = "running" if self.running else "waiting"
        return _folder() / ".".join([f"{self.number:09}", self.pool, state, self.process_tag, *self.ancestors])


def take_ticket(plan: SpawnPlan, target: Target) -> int:
    """Join the queue of a limited pool. The place is kept for as long as the returned descriptor is open."""
    _folder().mkdir(parents=True, exist_ok=True)
    with locks.locked(_folder() / ".lock"):
        number = max((ticket.number for ticket in _tickets()), default=0) + 1
        ancestors = [process_tag[:_TAG_LENGTH] for process_tag in plan.lineage.ancestors[-_MOST_ANCESTORS:]]
        descriptor = locks.try_lock(
            Ticket(number, _pool(target), False, plan.process_tag[:_TAG_LENGTH], ancestors).path
        )
    assert descriptor is not None
    return descriptor


def claim(plan: SpawnPlan, target: Target) -> bool:
    """Take a slot if it is this spawn's turn."""
    if not target.slots:
        return True
    with locks.locked(_folder() / ".lock"):
        tickets = _tickets()
        mine = max(
            each
            for each in tickets
            if each.process_tag == plan.process_tag[:_TAG_LENGTH] and each.pool == _pool(target)
        )
        if mine.running:
            return True
        if len(list(islice(_alive(_rivals(mine, tickets)), target.slots))) == target.slots:
            return False
        os.rename(mine.path, mine._replace(running=True).path)
        return True


def _rivals(mine: Ticket, tickets: list[Ticket]) -> list[Ticket]:
    """The tickets that have a slot in the same pool or come before this one, less the slots that are lent to it."""
    rivals = [each for each in tickets if each.pool == mine.pool and (each.running or each.number < mine.number)]
    holders = {each.process_tag for each in tickets if each.running}
    if holders.isdisjoint(mine.ancestors):
        return rivals
    nested = list(_alive([each for each in tickets if not holders.isdisjoint(each.ancestors)]))
    lenders = {process_tag for each in nested for process_tag in each.ancestors}
    return [each for each in rivals if (each.process_tag not in lenders if each.running else each in nested)]


def _alive(tickets: list[Ticket]) -> Iterator[Ticket]:
    """The tickets that are still held. The others are deleted on the way."""
    for ticket in tickets:
        if locks.is_held(ticket.path):
            yield ticket
        else:
            ticket.path.unlink(missing_ok=True)


def _tickets() -> list[Ticket]:
    found: list[Ticket] = []
    for name in files.names(_folder()):
        match name.split("."):
            case [number, pool, state, owner, *ancestors] if number.isdigit():
                found.append(Ticket(int(number), pool, state == "running", owner, ancestors))
            case _:
                pass
    return found


def _pool(target: Target) -> str:
    return f"{zlib.crc32(target.pool.encode()):08x}"


def _folder() -> Path:
    return user_folder() / "slots"
