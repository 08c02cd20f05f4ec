"""The `covered` table of a cache, which records how much of a journal the cache has read."""

import zlib

from meridian.store import files, sqlite
from meridian.store.cache import Outdated
from meridian.store.journal import Journal

SCHEMA = "CREATE TABLE covered (offset, fingerprint); INSERT INTO covered VALUES (0, 0);"


def offset(connection: sqlite.Connection, journal: Journal) -> int:
    """The offset up to which a cache has read the journal. Raises Outdated if the journal has been replaced since."""
    end, fingerprint = connection.execute("SELECT * FROM covered").fetchone()
    if end and fingerprint != _fingerprint(journal, end):
        raise Outdated("the journal has been replaced, so the same ids may now mean other spawns")
    return end


def advance(connection: sqlite.Connection, journal: Journal, end: int) -> None:
    """Record that the cache has read the journal up to `end`."""
    connection.execute("UPDATE covered SET offset = ?, fingerprint = ?", [end, _fingerprint(journal, end)])


def _fingerprint(journal: Journal, end: int) -> int | None:
    """A checksum of the bytes just before `end`; None if the journal is shorter."""
    if files.size(journal.path) < end:
        return None
    with open(journal.path, "rb") as file:
        file.seek(max(0, end - 1024))
        return zlib.crc32(file.read(min(end, 1024)))
