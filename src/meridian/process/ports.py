"""Give each spawn, and each run of checks outside one, ten ports of its own.

A reservation is a file under the user's home, named after its first port. It lasts while its lock is held, or while
the folder that it names exists. A spawn names its private folder, so it keeps its ports when its supervisor is killed.
"""

import errno
import os
import socket
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from meridian.errors import MeridianError
from meridian.store import files, locks
from meridian.store.project import user_folder

VARIABLE = "MERIDIAN_PORT"
_COUNT = 10
# Below the ports that Linux and macOS hand out for outgoing connections.
_FIRST_PORTS = range(20_000, 30_000, _COUNT)


def reserve_for(owner: Path) -> int:
    """The first of ten ports that stay reserved until the folder `owner` is removed. Asking again gives the same."""
    with _reservations() as taken:
        for first, holder in taken.items():
            if holder == owner:
                return first
        first = _choose(taken)
        _file(first).write_bytes(os.fsencode(owner))
        return first


@contextmanager
def reserved() -> Generator[int, None, None]:
    """The first of ten ports that stay reserved until the block, or this process, ends."""
    lock = None
    try:
        with _reservations() as taken:
            first = _choose(taken)
            lock = locks.try_lock(_file(first))
    except OSError:  # The home is read-only, as in a sandbox. The ports are then only known to be free now.
        first = _choose({})
    try:
        yield first
    finally:
        if lock is not None:
            os.close(lock)


@contextmanager
def _reservations() -> Generator[dict[int, Path | None], None, None]:
    """Lock the reservations and remove those that have lapsed.

    Yields the owner of each remaining one by its first port. The owner is None for one that only a lock holds.
    """
    _folder().mkdir(parents=True, exist_ok=True)
    with locks.locked(_folder() / ".lock"):
        live: dict[int, Path | None] = {}
        for first in (int(name) for name in files.names(_folder()) if name.isdecimal()):
            owner = os.fsdecode(_file(first).read_bytes())
            if os.path.isdir(owner):
                live[first] = Path(owner)
            elif locks.is_held(_file(first)):
                live[first] = None
            else:
                _file(first).unlink()
        yield live


def _choose(taken: dict[int, Path | None]) -> int:
    """The first port of a range that is neither reserved nor in use."""
    # Other users cannot see our reservations, so a random start makes it unlikely that they choose the same.
    start = int.from_bytes(os.urandom(2)) % len(_FIRST_PORTS)
    for first in [*_FIRST_PORTS[start:], *_FIRST_PORTS[:start]]:
        if first not in taken and not any(_is_in_use(port) for port in range(first, first + _COUNT)):
            return first
    raise MeridianError(
        f"there are no {_COUNT} free ports in a row from {_FIRST_PORTS.start} to {_FIRST_PORTS.stop - 1}",
        "Wait for some spawns to end. `meridian gc --yes` frees the ports of spawns whose project is gone.",
    )


def _is_in_use(port: int) -> bool:
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.bind((address, port))
        except OSError as error:
            # Any other error, such as a machine without IPv6, says nothing about the port.
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _file(first: int) -> Path:
    return _folder() / str(first)


def _folder() -> Path:
    return user_folder() / "ports"
