"""What an index keeps about each stem: how many documents have it and, if it is common, which.

FTS5 can tell both, but only by walking through all of the stem's documents.
"""

import json
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing, contextmanager
from typing import Literal, NamedTuple

from meridian.search.fulltext.bitmap import BLOCK_BYTES, Bitmap
from meridian.store import sqlite

TOKENIZER = "tokenize='porter unicode61 remove_diacritics 2'"
BYTES_IN_MEMORY = 16 << 20
"""For FTS5's setting `hashsize`. It holds a whole batch of documents, which leaves fewer pieces to merge later."""
_BITMAPS = "CREATE TABLE bitmaps (term TEXT, block INTEGER, bits BLOB, UNIQUE (term, block));"
SCHEMA = f"""{_BITMAPS}
CREATE TABLE stems (term TEXT PRIMARY KEY, doc INTEGER) WITHOUT ROWID;
CREATE VIRTUAL TABLE occurrences USING fts5vocab(words, instance);
"""
TEMPORARY_SCHEMA = f"{_BITMAPS} CREATE VIRTUAL TABLE stems USING fts5vocab(words, row);"
"""For an index that answers one query. It has no bitmaps, leaves counting to FTS5, and needs no `update`."""

_COMMON = 2000


class Stem(NamedTuple):
    """A word as FTS5 indexes it, and the number of documents that have it."""

    text: str
    documents: int


def rarest(stems: list[Stem]) -> int:
    """The number of documents that have the rarest of these stems."""
    return min([stem.documents for stem in stems] or [0])


class Vocabulary:
    """The stems of the FTS5 table `words`."""

    def __init__(self, connection: sqlite.Connection) -> None:
        self._connection = connection

    def look_up(self, phrases: Iterable[str]) -> dict[str, list[Stem]]:
        """The stems of each word or phrase, in no particular order."""
        distinct = list(dict.fromkeys(phrases))
        with _tokenized(enumerate(distinct), "full") as scratch:
            occurrences = scratch.execute("SELECT doc, term FROM occurrences").fetchall()
        query = "SELECT value, doc FROM json_each(?) CROSS JOIN stems ON term = value"
        counts = dict(self._connection.execute(query, [json.dumps([stem for _, stem in occurrences])]))
        found: dict[str, list[Stem]] = {phrase: [] for phrase in distinct}
        for position, stem in occurrences:
            found[distinct[position]].append(Stem(stem, counts.get(stem, 0)))
        return found

    def known(self, words: Iterable[str]) -> list[str]:
        """Those of these words that some document has."""
        return [word for word, stems in self.look_up(words).items() if rarest(stems)]

    def bitmap(self, stem: str) -> Bitmap | None:
        """The documents that have a stem; None if it has never been common."""
        rows = self._connection.execute("SELECT block, bits FROM bitmaps WHERE term = ?", [stem]).fetchall()
        return Bitmap({block: int.from_bytes(bits, "little") for block, bits in rows}) if rows else None

    def update(self, removed: Mapping[int, str], added: Mapping[int, str]) -> None:
        """Take note of the documents, by number, that `words` has just lost and gained."""
        lost, gained = _documents_by_stem(removed), _documents_by_stem(added)
        changes = {stem: len(gained.get(stem, ())) - len(lost.get(stem, ())) for stem in gained | lost}
        self._connection.executemany(
            "INSERT INTO stems VALUES (?, ?) ON CONFLICT (term) DO UPDATE SET doc = doc + excluded.doc", changes.items()
        )
        query = """SELECT term, EXISTS (SELECT 1 FROM bitmaps WHERE bitmaps.term = value) AS has_bitmap
                   FROM json_each(?) CROSS JOIN stems ON term = value WHERE has_bitmap OR doc >= ?"""
        for stem, has_bitmap in self._connection.execute(query, [json.dumps(list(changes)), _COMMON]).fetchall():
            if has_bitmap:
                self._flip(stem, Bitmap.of(lost.get(stem, ())) ^ Bitmap.of(gained.get(stem, ())))
            else:
                rows = self._connection.execute("SELECT doc FROM occurrences WHERE term = ?", [stem])
                self._flip(stem, Bitmap.of(number for (number,) in rows))

    def _flip(self, stem: str, documents: Bitmap) -> None:
        """Invert these documents' bits in a stem's bitmap."""
        for block, bits in documents.blocks.items():
            query = "SELECT bits FROM bitmaps WHERE term = ? AND block = ?"
            (stored,) = self._connection.execute(query, [stem, block]).fetchone() or (b"",)
            self._connection.execute(
                "INSERT INTO bitmaps VALUES (?, ?, ?) ON CONFLICT (term, block) DO UPDATE SET bits = excluded.bits",
                [stem, block, (int.from_bytes(stored, "little") ^ bits).to_bytes(BLOCK_BYTES, "little")],
            )


def _documents_by_stem(texts: Mapping[int, str]) -> dict[str, list[int]]:
    with _tokenized(texts.items(), "none") as scratch:
        rows = scratch.execute("SELECT term, group_concat(doc) FROM occurrences GROUP BY term")
        return {stem: json.loads(f"[{numbers}]") for stem, numbers in rows}


@contextmanager
def _tokenized(
    texts: Iterable[tuple[int, str]], detail: Literal["full", "none"]
) -> Generator[sqlite.Connection, None, None]:
    """A database whose table `occurrences` has the stems of numbered texts. Python cannot call the stemmer itself.

    With the detail "none", a stem occurs once for each text that has it.
    """
    with closing(sqlite.connect(":memory:")) as scratch:
        scratch.executescript(f"""
            CREATE VIRTUAL TABLE texts USING fts5(text, content='', columnsize=0, detail={detail}, {TOKENIZER});
            INSERT INTO texts (texts, rank) VALUES ('hashsize', {BYTES_IN_MEMORY});
            CREATE VIRTUAL TABLE occurrences USING fts5vocab(texts, instance);""")
        scratch.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", texts)
        yield scratch
