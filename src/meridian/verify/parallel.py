"""`checks.parallel`: the most checks that run at once in a project, across all processes.

Each run of checks holds a lock on a numbered ticket, and starts once fewer than that many earlier tickets are held. So
runs start in the order in which they asked, and a process that is killed gives up its place.
"""

import os
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import checks
from meridian.errors import MeridianError
from meridian.store import files, locks
from meridian.store.project import Project, user_folder_for

# Set for a check that has its turn. The checks that it starts itself, as through `spawn merge`, share that turn.
_HAS_TURN = "MERIDIAN_CHECK_TURN"
_POLL_SECONDS = 0.05


def limit(project: Project) -> int | None:
    """The most checks at once; None for no limit. It is 1, to be safe, while the config is unreadable."""
    others = [name for name in checks.Settings._fields if name != "parallel"]
    try:
        return settings.read(project, checks.Settings, without=others).parallel
    except MeridianError:
        return 1


@contextmanager
def turn(project: Project | None, keep_going: Callable[[], bool]) -> Generator[Mapping[str, str], None, None]:
    """Wait until a check may run, or `keep_going` is false. Gives the variables to add to the check's own."""
    if not project or not (most := limit(project)):
        yield {}
        return
    folder = user_folder_for(project.state, "check-turns")
    if os.environ.get(_HAS_TURN) == folder.name:
        yield {}
        return
    with _ticket(folder) as number:
        while _held_before(folder, number) >= most and keep_going():
            time.sleep(_POLL_SECONDS)
        yield {_HAS_TURN: folder.name}


@contextmanager
def _ticket(folder: Path) -> Generator[int, None, None]:
    """Take the next number in the queue, and hold it for the length of the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with locks.locked(folder / ".lock"):
        for lapsed in (each for each in _numbers(folder) if not locks.is_held(folder / str(each))):
            (folder / str(lapsed)).unlink(missing_ok=True)
        number = max(_numbers(folder), default=0) + 1
        descriptor = None
        # Someone who is looking whether a ticket is held has its lock for a moment.
        while descriptor is None:
            descriptor = locks.try_lock(folder / str(number))
    try:
        yield number
    finally:
        os.close(descriptor)


def _held_before(folder: Path, number: int) -> int:
    return sum(locks.is_held(folder / str(each)) for each in _numbers(folder) if each < number)


def _numbers(folder: Path) -> list[int]:
    return [int(name) for name in files.names(folder) if name.isdecimal()]
