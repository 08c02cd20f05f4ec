"""Bring a checkout's list of files up to date with the disk."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian import notice
from meridian.search.code import paths, sources, terms
from meridian.store import sqlite

# A batch is held in memory, then committed, so a first run that is killed is not wasted.
_BATCH_BYTES = 4_000_000
# File systems keep time in steps of up to two seconds. Within one step, a second edit could leave the same stamp.
_SETTLE_NS = 2_100_000_000
_MIN_WASTE = 1_000_000


class Change(NamedTuple):
    """A file that is new, or whose stamp differs from the stored one."""

    path: str
    stamp: str
    """Empty for a file so new that it must be read again next time."""
    size: int


def refresh(db: sqlite.Connection, checkout: Path, commit: Callable[[], None]) -> bool:
    """Index the files that are new or changed, and drop those that are gone. True if there were any."""
    key = os.fsencode(checkout)
    stored = db.execute("SELECT path, stamp FROM files WHERE checkout = ?", (key,))
    known: dict[str, str] = {os.fsdecode(path): stamp for path, stamp in stored}
    settled = time.time_ns() - _SETTLE_NS
    changed: list[Change] = []
    for path, status in sources.survey(checkout):
        # A program can set mtime back, but not ctime.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if known.pop(path, None) != stamp:
            changed.append(Change(path, stamp if status.st_ctime_ns < settled else "", status.st_size))
    gone = [(key, os.fsencode(path)) for path in known]  # The loop has popped every file that still exists.
    if gone:
        db.executemany("DELETE FROM files WHERE checkout = ? AND path = ?", gone)
        commit()
    with notice.progress("Indexing", len(changed), wanted=len(changed) > 200) as show:
        for batch, done in _batches(changed):
            _store(db, checkout, batch)
            commit()
            show(done)
    return bool(gone or changed)


def is_mostly_waste(db: sqlite.Connection) -> bool:
    """Whether old versions outweigh what any checkout still holds. They change no answer, but they take room."""
    (live,) = db.execute("SELECT total(length) FROM contents WHERE id IN (SELECT content FROM files)").fetchone()
    (whole,) = db.execute("SELECT total(length) FROM contents").fetchone()
    return whole - live > max(live, _MIN_WASTE)


def _batches(changed: list[Change]) -> Iterator[tuple[list[Change], int]]:
    """Each batch, and how many files are done after it."""
    start = size = 0
    for done, change in enumerate(changed, 1):
        if change.size <= sources.MAX_BYTES:
            size += change.size
        if size >= _BATCH_BYTES or done == len(changed):
            yield changed[start:done], done
            start, size = done, 0


def _store(db: sqlite.Connection, checkout: Path, batch: list[Change]) -> None:
    from meridian.search.code import contents

    key = os.fsencode(checkout)
    _forget_removed_checkouts(db)
    plain = {path: (terms.expand(paths.subject(path)), terms.expand(path.rpartition("/")[0])) for path, *_ in batch}
    stems = terms.stems(word for pair in plain.values() for part in pair for word in part.split())
    ids = contents.add(db, {path: text for path, *_ in batch if (text := sources.read(checkout, path))})
    for path, stamp, _ in batch:
        name, folder = (" ".join(stems.get(word, word) for word in part.split()) for part in plain[path])
        row = (key, os.fsencode(path), stamp, ids.get(path), name, folder)
        db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)


def _forget_removed_checkouts(db: sqlite.Connection) -> None:
    gone = [row for row in db.execute("SELECT DISTINCT checkout FROM files") if not os.path.isdir(row[0])]
    db.executemany("DELETE FROM files WHERE checkout = ?", gone)
