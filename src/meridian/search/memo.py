"""Results that are slow to compute, kept on disk under a hash of their input."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from meridian.text import encode


def each(store: Path, recipe: str, texts: Sequence[str], compute: Callable[[str], bytes]) -> list[bytes]:
    """`compute` of each text. `recipe` names all else that a result depends on."""
    keys = [hashlib.sha256(encode(f"{recipe}\0{text}")).digest() for text in texts]
    found = _recall(store, keys)
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
    made = {key: compute(text) for key, text in missing.items()}
    if rows := [(key, value, zlib.crc32(key + value)) for key, value in made.items()]:
        _with_store(store, lambda db: db.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows).fetchall())
    found |= made
    return [found[key] for key in keys]


def _recall(store: Path, keys: list[bytes]) -> dict[bytes, bytes]:
    select = "SELECT ?1, value, checksum FROM results WHERE key = ?1 AND typeof(value) = 'blob'"
    rows = _with_store(store, lambda db: [row for key in keys for row in db.execute(select, (key,))])
    return {key: value for key, value, checksum in rows if zlib.crc32(key + value) == checksum}


def _with_store(store: Path, work: Callable[[sqlite3.Connection], list[Any]]) -> list[Any]:
    """The store only saves time, so one that is busy or read-only is passed over, and a damaged one dropped."""
    try:
        with closing(sqlite3.connect(store)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)")
            return work(db)
    except sqlite3.OperationalError:
        return []
    except sqlite3.DatabaseError:
        with suppress(OSError):
            store.unlink()
        return []
