"""Sleep until a lock is released, at no cost in CPU, but with a time limit that flock itself lacks."""

import threading
from collections.abc import Sequence
from pathlib import Path

from meridian.store import locks

_MOST_THREADS = 64
_changed = threading.Condition()
_watched: set[Path] = set()


def until_released(paths: Sequence[Path], timeout: float) -> None:
    """Return when one of the locks is free, or after `timeout` seconds. The caller must look again either way."""
    awaited = paths[:_MOST_THREADS]
    if awaited != paths:  # The other locks get no thread, so the caller must look at them again soon.
        timeout = min(timeout, 0.5)
    with _changed:
        for path in set(awaited) - _watched:
            _watched.add(path)
            threading.Thread(target=_watch, args=[path], daemon=True).start()
        _changed.wait_for(lambda: not _watched.issuperset(awaited), timeout)


def _watch(path: Path) -> None:
    try:
        locks.await_release(path)
    finally:
        with _changed:
            _watched.discard(path)
            _changed.notify_all()
