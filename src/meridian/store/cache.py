"""A disposable SQLite database in the cache.

A stamp is a small file beside the database that records its schema, size and modification time. It is written after
each commit, and a database that does not match it (half written, or changed by another program) is built again. So
SQLite needs no rollback or write-ahead file, which some file systems cannot keep safe. Changes stay in memory until a
commit, so a killed process loses only what it did since its last one.
"""

import os
import zlib
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from meridian.shapes import Json
from meridian.store import files, locks, sqlite

T = TypeVar("T")
_DAMAGE_ERRORS = (sqlite.DatabaseError, zlib.error)
FAILURES = (OSError, *_DAMAGE_ERRORS)


class Outdated(sqlite.DatabaseError):
    """The database is of no more use. Work that raises this is done again on an empty one."""


class Database(NamedTuple):
    """An open database. `save` commits what has been done so far."""

    connection: sqlite.Connection
    save: Callable[[], None]
    kept: bool
    """Whether changes outlast this process."""


def in_memory(schema: str) -> Database:
    connection = sqlite.connect(":memory:")
    connection.executescript(schema)
    return Database(connection, connection.commit, kept=False)


class Cache(NamedTuple):
    """A database's file and schema. It is opened anew for each piece of work."""

    path: Path
    schema: str

    def use(self, work: Callable[[Database], T]) -> T:
        """Call `work` with the database or, if that cannot be written, with a copy in memory.

        `work` may run more than once.
        """
        with suppress(*FAILURES):
            return self.change(work)
        with suppress(*FAILURES), self.read_only() as database:
            return work(database)
        with suppress(*FAILURES), self._copy_in_memory() as database:
            return work(database)
        blank = in_memory(self.schema)
        with closing(blank.connection):
            return work(blank)

    def change(self, work: Callable[[Database], T]) -> T:
        """Do `work` on the stored database itself, or fail."""
        self.path.parent.mkdir(exist_ok=True)
        with locks.locked(self._lock):
            if self._matches_stamp():
                with suppress(*_DAMAGE_ERRORS), self._writable() as database:
                    return work(database)
            with self._writable(from_scratch=True) as database:
                return work(database)

    def discard(self) -> None:
        """Delete the stamp, so that the next change builds the database again."""
        self._stamp.unlink(missing_ok=True)

    @property
    def _lock(self) -> Path:
        return self.path.with_suffix(".lock")

    @property
    def _stamp(self) -> Path:
        return self.path.with_suffix(".stamp")

    def _current_stamp(self) -> Json:
        status = os.stat(self.path)
        return {"database": [status.st_size, status.st_mtime_ns], "layout": zlib.crc32(self.schema.encode())}

    def _matches_stamp(self) -> bool:
        return self.path.exists() and files.read_json(self._stamp) == self._current_stamp()

    @contextmanager
    def _writable(self, *, from_scratch: bool = False) -> Generator[Database, None, None]:
        if from_scratch:
            self.discard()
            self.path.unlink(missing_ok=True)
            # It holds the words of files that only their owner may read.
            self.path.touch(0o600)
        with closing(sqlite.connect(self.path)) as connection:

            def save() -> None:
                if connection.in_transaction:
                    self._stamp.unlink(missing_ok=True)
                    connection.commit()
                    files.replace_json(self._stamp, self._current_stamp())

            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_spill = OFF")
            if from_scratch:
                connection.executescript(f"BEGIN; {self.schema}")
            yield Database(connection, save, kept=True)
            save()

    @contextmanager
    def read_only(self) -> Generator[Database, None, None]:
        """Open the stored database read-only, beside other readers. Raises one of FAILURES if it is unusable."""
        with locks.locked(self._lock, shared=True):
            if not self._matches_stamp():
                raise Outdated("the stamp does not match")
            with closing(sqlite.connect(f"{self.path.as_uri()}?immutable=1", uri=True)) as connection:
                yield Database(connection, connection.commit, kept=False)

    @contextmanager
    def _copy_in_memory(self) -> Generator[Database, None, None]:
        copy = in_memory("")
        with closing(copy.connection):
            with self.read_only() as stored:
                stored.connection.backup(copy.connection)
            yield copy
