"""Temporary folders that `gc` can remove if their process is killed. Each is locked for as long as it is in use."""

import fcntl
import os
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian.store import files

SHORT_PATH = "/tmp"
"""The place for a folder that may hold a socket, whose path can have only 104 bytes."""
_PREFIX = "meridian-temp-"
# A folder younger than this many seconds may be about to be locked.
_NEW_SECONDS = 600


@contextmanager
def folder(place: str | None = None) -> Generator[Path, None, None]:
    """A private folder for the length of a block, in `place` or else where the system keeps temporary files."""
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place)).resolve()
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # Where a folder cannot be locked, `sweep` cannot lock it either.
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield path
    finally:
        with suppress(OSError):
            files.remove_tree(path)
        os.close(descriptor)


def sweep() -> None:
    """Remove this user's folders whose processes were killed."""
    for place in {tempfile.gettempdir(), SHORT_PATH}:
        for path in Path(place).glob(f"{_PREFIX}*"):
            with suppress(OSError):
                _remove_if_abandoned(path)


def _remove_if_abandoned(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        found = os.fstat(descriptor)
        if found.st_uid == os.geteuid() and time.time() - found.st_mtime > _NEW_SECONDS:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            files.remove_tree(path)
    finally:
        os.close(descriptor)
