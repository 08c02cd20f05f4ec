"""Numbered documents in FTS5, each with a stamp of the source that it was read from."""

import json
import os
import time
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from meridian.search.fulltext import vocabulary
from meridian.search.words import split_and_joined
from meridian.store import cache

_DOCUMENTS = f"""
CREATE VIRTUAL TABLE words USING fts5(body, joined, content='', {vocabulary.TOKENIZER});
CREATE TABLE stamps (number INTEGER PRIMARY KEY, stamp INTEGER);
"""
# FTS5 can remove a document only when given its words again, so `sources` keeps them, compressed.
SCHEMA = f"""{_DOCUMENTS}
CREATE TABLE sources (number INTEGER PRIMARY KEY, words BLOB);
INSERT INTO words (words, rank) VALUES ('hashsize', {vocabulary.BYTES_IN_MEMORY});
{vocabulary.SCHEMA}
"""
ABSENT = 0
_SAVE_AFTER_CHARACTERS = 8 << 20
_COARSEST_CLOCK_NS = 2_000_000_000


class Source(NamedTuple):
    """Where documents come from. Each function takes their numbers and answers in the same order."""

    stamps: Callable[[Sequence[int]], list[int]]
    """A stamp is a number that changes with the text. Negative means "always read again"; ABSENT, no document."""
    texts: Callable[[Sequence[int]], Iterable[str]]


class _Document(NamedTuple):
    number: int
    stamp: int
    text: str


def file_stamps(folder: os.PathLike[str], names: Sequence[str]) -> list[int]:
    """A stamp for each file, from its size and its ctime, which no editor can set back."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return [ABSENT] * len(names)
    # A second write within the same tick of the file system's clock would leave the time as it is.
    settled = time.time_ns() - _COARSEST_CLOCK_NS
    stamps: list[int] = []
    for name in names:
        try:
            status = os.stat(name, dir_fd=descriptor)
            stamps.append(status.st_ctime_ns + status.st_size if status.st_ctime_ns < settled else -1)
        except OSError:
            stamps.append(ABSENT)
    os.close(descriptor)
    return stamps


class TextIndex:
    """A full-text index of numbered documents. An `expression` is a query in FTS5's syntax."""

    def __init__(self, database: cache.Database) -> None:
        self.database = database
        self._execute = database.connection.execute
        self.vocabulary = vocabulary.Vocabulary(database.connection)

    def integers(self, query: str, values: Sequence[object] = ()) -> list[int]:
        """The column `n` of a query. It is fetched as one string: row by row, 100,000 take several times as long."""
        (joined,) = self._execute(f"SELECT group_concat(n) FROM ({query})", values).fetchone()
        return json.loads(f"[{joined}]") if joined else []

    def size(self) -> int:
        """The number of documents."""
        return self._execute("SELECT count(*) FROM stamps").fetchone()[0]

    def stamps(self, numbers: Sequence[int]) -> list[int]:
        query = f"SELECT ifnull(stamp, {ABSENT}) AS n FROM json_each(?) LEFT JOIN stamps ON number = value"
        return self.integers(query, [json.dumps(numbers)])

    def refresh(self, source: Source, numbers: Sequence[int]) -> bool:
        """Read again those of these documents that have changed. True if any has."""
        changed = outdated(numbers, self.stamps(numbers), source.stamps(numbers))
        if not changed:
            return False
        unsaved, batch = 0, list[_Document]()
        for (number, stamp), text in zip(changed.items(), source.texts(list(changed)), strict=True):
            batch.append(_Document(number, stamp, text))
            unsaved += len(text)
            if unsaved > _SAVE_AFTER_CHARACTERS:
                self._replace(batch)
                self.database.save()
                unsaved, batch = 0, []
        self._replace(batch)
        return True

    def _replace(self, documents: list[_Document]) -> None:
        removed: dict[int, str] = {}
        added: dict[int, str] = {}
        for number, stamp, text in documents:
            if row := self._execute("SELECT words FROM sources WHERE number = ?", [number]).fetchone():
                removed[number] = zlib.decompress(row[0]).decode()
                self._remove(number, *removed[number].split("\n"))
            if stamp != ABSENT:
                added[number] = "\n".join(self.add_words(number, stamp, text))
                self._execute("INSERT INTO sources VALUES (?, ?)", [number, zlib.compress(added[number].encode(), 1)])
        self.vocabulary.update(removed, added)

    def _remove(self, number: int, body: str, joined: str) -> None:
        self._execute(
            "INSERT INTO words (words, rowid, body, joined) VALUES ('delete', ?, ?, ?)", [number, body, joined]
        )
        self._execute("DELETE FROM sources WHERE number = ?", [number])
        self._execute("DELETE FROM stamps WHERE number = ?", [number])

    def add_words(self, number: int, stamp: int, text: str) -> tuple[str, str]:
        """Add a document to FTS5 alone, which is enough for a temporary index."""
        columns = split_and_joined(text)
        self._execute("INSERT INTO words (rowid, body, joined) VALUES (?, ?, ?)", [number, *columns])
        self._execute("INSERT INTO stamps VALUES (?, ?)", [number, stamp])
        return columns

    def matching(self, expression: str) -> list[int]:
        return self.integers("SELECT rowid AS n FROM words(?)", [expression])

    def bm25(self, expression: str, numbers: Sequence[int]) -> dict[int, float]:
        """The BM25 score of each of these documents that matches. Higher is better."""
        # The plus sign keeps this to one scan: for each separate look-up FTS5 would count every term's documents again.
        query = """SELECT rowid, -bm25(words) FROM words(?)
                   WHERE rowid BETWEEN ? AND ? AND +rowid IN (SELECT value FROM json_each(?))"""
        return dict(self._execute(query, [expression, min(numbers), max(numbers), json.dumps(numbers)]))


def outdated(numbers: Sequence[int], stored: Sequence[int], current: Sequence[int]) -> dict[int, int]:
    """The current stamps of the documents that must be read again."""
    return {number: new for number, old, new in zip(numbers, stored, current, strict=True) if new != old or new < 0}


@contextmanager
def temporary(texts: Iterable[str]) -> Generator[TextIndex, None, None]:
    """An index in memory, whose documents are numbered from 0."""
    index = TextIndex(cache.in_memory(_DOCUMENTS + vocabulary.TEMPORARY_SCHEMA))
    with closing(index.database.connection):
        for number, text in enumerate(texts):
            index.add_words(number, 1, text)
        yield index
