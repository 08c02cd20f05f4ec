"""File locks, by flock.

The kernel frees a lock when its holder dies. So a held lock proves that its holder is alive, even across sandboxes.
"""

import fcntl
import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Generator[None, None, None]:
    """Hold a lock for the length of a block, waiting for it if need be."""
    descriptor = os.open(path, (os.O_RDONLY if shared else os.O_RDWR) | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it and all its copies are closed, or None if the lock is taken."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_held(path: Path) -> bool:
    """Whether someone holds the lock exclusively. Needs no write access."""
    return not _can_share(path, fcntl.LOCK_NB)


def await_release(path: Path) -> None:
    """Wait until nobody holds the lock exclusively."""
    _can_share(path, 0)


def _can_share(path: Path, flags: int) -> bool:
    """Take a shared lock and drop it at once. False if `flags` forbid waiting and the lock is held."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | flags)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True
