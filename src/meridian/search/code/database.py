"""The index's file, which is trusted only while it is exactly as our last write left it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from meridian.search.code.terms import TOKENIZER
from meridian.store import files, locks

# Raise it when the schema, a grammar or the way to cut chunks or terms changes.
VERSION = 3
CHUNK_BITS = 20
"""A chunk's id is its content's id, followed by this many bits that count the chunks."""

_SCHEMA = f"""
CREATE TABLE files (
    checkout BLOB, path BLOB, stamp TEXT, content INTEGER, name_terms TEXT, folder_terms TEXT,
    PRIMARY KEY (checkout, path)
) WITHOUT ROWID;
CREATE TABLE contents (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, length INTEGER, chunks INTEGER);
CREATE TABLE chunks (id INTEGER PRIMARY KEY, start_line INTEGER, end_line INTEGER, length INTEGER, symbol TEXT);
CREATE TABLE definitions (
    content INTEGER, name TEXT COLLATE NOCASE, kind TEXT, parent TEXT, start_line INTEGER, end_line INTEGER
);
CREATE INDEX definitions_by_name ON definitions (name);
CREATE INDEX definitions_by_content ON definitions (content);
CREATE VIRTUAL TABLE bodies USING fts5(terms, content='', columnsize=0, tokenize='{TOKENIZER}');
CREATE VIRTUAL TABLE names USING fts5(terms, content='', columnsize=0, tokenize='{TOKENIZER}');
CREATE VIRTUAL TABLE in_bodies USING fts5vocab(bodies, instance);
CREATE VIRTUAL TABLE in_names USING fts5vocab(names, instance);
"""


class Database:
    """The seal beside the file records its size and time after each commit. So a write that a crash cut short, and
    damage that SQLite would not notice, both show as a broken seal, and the file needs no journal.
    """

    def __init__(self, cache: Path) -> None:
        self.lock = cache / "code.lock"
        self.uses = cache / "uses.db"
        self._path = cache / "code.db"
        self._seal = cache / "code.seal"

    def open(self) -> sqlite3.Connection:
        """For a caller that holds the lock."""
        is_whole = self._is_sealed()
        if not is_whole:
            self._path.unlink(missing_ok=True)
            self.uses.unlink(missing_ok=True)
        db = sqlite3.connect(self._path, timeout=120)
        db.execute("PRAGMA journal_mode = MEMORY")
        db.execute("PRAGMA cache_size = -64000")
        if not is_whole:
            db.executescript(f"BEGIN; {_SCHEMA}")
            self.commit(db)
        return db

    def commit(self, db: sqlite3.Connection) -> None:
        db.commit()
        files.replace(self._seal, self._stamp())

    def discard(self) -> None:
        """Have the next `open` start afresh."""
        self._seal.unlink(missing_ok=True)

    def copy(self) -> sqlite3.Connection:
        """What there is of the index, in memory, for a caller that may not write."""
        db = sqlite3.connect(":memory:")
        with suppress(OSError, sqlite3.Error), locks.locked(self.lock, shared=True):
            if self._is_sealed():
                with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as stored:
                    stored.backup(db)
                return db
        db.executescript(_SCHEMA)
        return db

    def _is_sealed(self) -> bool:
        return self._path.exists() and files.read_text(self._seal) == self._stamp()

    def _stamp(self) -> str:
        status = self._path.stat()
        return f"{VERSION} {status.st_ino} {status.st_size} {status.st_mtime_ns}"
