"""Bring a checkout's list of files up to date with the disk."""

import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from meridian import notice
from meridian.search.code import paths, sources, terms

# Each batch is committed, so a first run that is killed is not wasted.
_BATCH = 500
# File systems keep time in steps of up to two seconds. Within one step, a second edit could leave the same stamp.
_SETTLE_NS = 2_100_000_000
_MIN_WASTE = 1_000_000


def refresh(db: sqlite3.Connection, checkout: Path, commit: Callable[[], None]) -> bool:
    """Returns whether anything changed."""
    key = os.fsencode(checkout)
    stored = db.execute("SELECT path, stamp FROM files WHERE checkout = ?", (key,))
    known: dict[str, str] = {os.fsdecode(path): stamp for path, stamp in stored}
    settled = time.time_ns() - _SETTLE_NS
    changed: list[tuple[str, str]] = []
    for path, status in sources.survey(checkout):
        # A program can set mtime back, but not ctime.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if known.pop(path, None) != stamp:
            changed.append((path, stamp if status.st_ctime_ns < settled else ""))
    if known:
        db.executemany("DELETE FROM files WHERE checkout = ? AND path = ?", [(key, os.fsencode(p)) for p in known])
        commit()
    with notice.progress("Indexing", len(changed), wanted=len(changed) > 200) as show:
        for done in range(0, len(changed), _BATCH):
            _store(db, checkout, changed[done : done + _BATCH])
            commit()
            show(done + _BATCH)
    return bool(known or changed)


def is_mostly_waste(db: sqlite3.Connection) -> bool:
    """Whether old versions outweigh what any checkout still holds. They change no answer, but they take room."""
    (live,) = db.execute("SELECT total(length) FROM contents WHERE id IN (SELECT content FROM files)").fetchone()
    (whole,) = db.execute("SELECT total(length) FROM contents").fetchone()
    return whole - live > max(live, _MIN_WASTE)


def _store(db: sqlite3.Connection, checkout: Path, batch: list[tuple[str, str]]) -> None:
    from meridian.search.code import contents

    key = os.fsencode(checkout)
    _forget_removed_checkouts(db)
    plain = {path: (terms.expand(paths.subject(path)), terms.expand(path.rpartition("/")[0])) for path, _ in batch}
    stems = terms.stems(word for pair in plain.values() for part in pair for word in part.split())
    for path, stamp in batch:
        text = sources.read(checkout, path)
        content = contents.add(db, path, text) if text.strip() else None
        name, folder = (" ".join(stems.get(word, word) for word in part.split()) for part in plain[path])
        db.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", (key, os.fsencode(path), stamp, content, name, folder)
        )


def _forget_removed_checkouts(db: sqlite3.Connection) -> None:
    gone = [row for row in db.execute("SELECT DISTINCT checkout FROM files") if not os.path.isdir(row[0])]
    db.executemany("DELETE FROM files WHERE checkout = ?", gone)
