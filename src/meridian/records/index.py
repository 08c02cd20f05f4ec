"""A disposable SQLite snapshot of the spawn journal's fold, up to an offset.

A stamp beside the database records that offset, the journal's bytes just before it, and the database's size and
time. It is written last, so a database that was torn, damaged or changed by anyone else is simply built again.
That leaves SQLite no need for a rollback or write-ahead file, which weak file systems cannot keep safe.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from meridian import notice
from meridian.records.spawn import Spawn, apply, is_spawn_id
from meridian.shapes import Json, as_number
from meridian.store import files
from meridian.store.journal import Journal

Where = Mapping[str, Sequence[object]]

_BATCH = 5000
_RARE = ("key", "parent_id", "root_id", "work_id", "chat_id", "mission_id", "harness_session_id", "branch")
_COMMON = ("status", "model", "agent", "kind", "collected")
_COLUMNS = (*_RARE, *_COMMON)
_SCHEMA = ";".join(
    [
        f"CREATE TABLE spawns (number INTEGER PRIMARY KEY, state, {', '.join(_COLUMNS)})",
        *(f"CREATE INDEX by_{name} ON spawns ({name}) WHERE {name} IS NOT NULL" for name in _RARE),
        "CREATE INDEX by_status ON spawns (status)",
        "CREATE INDEX by_model ON spawns (model)",
        "CREATE INDEX by_kind ON spawns (kind)",
        "CREATE INDEX uncollected ON spawns (collected) WHERE collected = 0",
    ]
)


class Index:
    """The caller holds `cache/spawns.lock`: shared to read, exclusive to catch up."""

    def __init__(self, cache: Path, journal: Journal) -> None:
        self._path = cache / "spawns.sqlite"
        self._stamp = cache / "spawns.stamp"
        self._journal = journal

    def covered(self) -> int:
        """The journal offset up to which the snapshot can be believed; 0 if it cannot."""
        try:
            stamp = files.read_json(self._stamp)
            offset = int(as_number(stamp.get("offset")))
            return offset if offset > 0 and stamp == self._stamp_for(offset) else 0
        except OSError:
            return 0

    def _stamp_for(self, offset: int) -> Json:
        with open(self._journal.path, "rb") as file:
            file.seek(max(0, offset - 1024))
            recent = file.read(min(offset, 1024))
        status = os.stat(self._path)
        return {
            "offset": offset,
            "journal": zlib.crc32(recent),
            "database": [status.st_size, status.st_mtime_ns],
            "layout": zlib.crc32(repr((Spawn._fields, _SCHEMA)).encode()),
        }

    def catch_up(self) -> None:
        offset = start = self.covered()
        self._stamp.unlink(missing_ok=True)
        if not offset:
            self._path.unlink(missing_ok=True)
        with closing(sqlite3.connect(self._path)) as database:
            database.executescript("PRAGMA journal_mode = OFF;" + ("" if offset else _SCHEMA))
            batch: dict[str, Spawn] = {}
            total = files.size(self._journal.path) - start
            with notice.progress("Indexing spawns", total, wanted=total > 1 << 20) as report:
                for line in self._journal.lines(start):
                    if not line.complete:
                        break
                    offset = line.end
                    if is_spawn_id(spawn_id := line.event.get("id", "")) and (
                        spawn := apply(batch.get(spawn_id) or get(database, spawn_id), line.event)
                    ):
                        batch[spawn_id] = spawn
                    if len(batch) >= _BATCH:
                        _store(database, batch)
                        report(offset - start)
            _store(database, batch)
            database.commit()
        files.replace_json(self._stamp, self._stamp_for(offset))

    def open(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)


def select(database: sqlite3.Connection, where: Where, before: int, limit: int) -> Iterator[Spawn]:
    """Newest first. Each column must have one of its values; None stands for no value."""
    tests, values = ["number < ?"], list[object]([before])
    for column, allowed in where.items():
        if list(allowed) == [None]:
            tests.append(f"{column} IS NULL")
        elif list(allowed) == [False]:
            tests.append(f"{column} = 0")
        else:
            tests.append(f"{column} IN ({', '.join('?' * len(allowed))})")
            values += allowed
    query = f"SELECT state FROM spawns WHERE {' AND '.join(tests)} ORDER BY number DESC LIMIT ?"
    return (Spawn(*json.loads(state)) for (state,) in database.execute(query, [*values, limit]))


def get(database: sqlite3.Connection, spawn_id: str) -> Spawn | None:
    row = database.execute("SELECT state FROM spawns WHERE number = ?", [int(spawn_id[1:])]).fetchone()
    return row and Spawn(*json.loads(row[0]))


def _store(database: sqlite3.Connection, batch: dict[str, Spawn]) -> None:
    rows = (
        (spawn.number, json.dumps(spawn, separators=(",", ":")), *(getattr(spawn, name) for name in _COLUMNS))
        for spawn in batch.values()
    )
    database.executemany(f"INSERT OR REPLACE INTO spawns VALUES (?, ?{', ?' * len(_COLUMNS)})", rows)
    batch.clear()
