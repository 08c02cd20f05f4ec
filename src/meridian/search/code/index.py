"""Query the code index for one checkout, after bringing it up to date."""

import json
import os
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from meridian.search import memo
from meridian.search.code import database, refresh, sources
from meridian.search.code.database import CHUNK_BITS
from meridian.store import sqlite
from meridian.store.cache import Cache, Database, Outdated
from meridian.store.project import Project
from meridian.text import encode

T = TypeVar("T")


class File(NamedTuple):
    """A file of the checkout. `content` is the id of its text, which files with the same text share."""

    path: str
    content: int
    length: int
    """In terms."""
    chunks: int
    name_terms: str
    folder_terms: str


class Chunk(NamedTuple):
    """A stored chunk. `length` is in terms, and `symbol` is the definition that it is part of."""

    id: int
    start_line: int
    end_line: int
    length: int
    symbol: str


class Definition(NamedTuple):
    """A stored definition, with the file that holds it."""

    path: str
    name: str
    kind: str
    parent: str
    start_line: int
    end_line: int
    signature: str = ""
    """Read from the file only for those that are shown."""


class Index:
    """The index as one checkout sees it. Other worktrees' files and old versions cannot change an answer."""

    def __init__(self, db: sqlite.Connection, checkout: Path, uses: Cache) -> None:
        self.uses = uses
        self._db = db
        self._checkout = checkout
        self._texts: dict[str, str] = {}
        rows = db.execute(
            "SELECT path, content, length, chunks, name_terms, folder_terms FROM files"
            " JOIN contents ON id = content WHERE checkout = ? AND chunks ORDER BY path",
            (os.fsencode(checkout),),
        )
        files = [File(os.fsdecode(row[0]), *row[1:]) for row in rows]
        self.files = {file.path: file for file in files}
        self.files_by_content: dict[int, list[File]] = {}
        for file in self.files.values():
            self.files_by_content.setdefault(file.content, []).append(file)

    def occurrences(self, table: Literal["in_bodies", "in_names"], term: str) -> dict[int, list[int]]:
        """By content, the id of the chunk of each occurrence of a term."""
        # They are fetched as one string and cut into slices, since a step of Python for each one is far slower.
        (found,) = self._db.execute(f"SELECT group_concat(doc) FROM {table} WHERE term = ?", (term,)).fetchone()
        chunks: list[int] = sorted(json.loads(f"[{found}]")) if found else []
        by_content: dict[int, list[int]] = {}
        start = 0
        while start < len(chunks):
            content = chunks[start] >> CHUNK_BITS
            end = bisect_left(chunks, (content + 1) << CHUNK_BITS, start)
            if content in self.files_by_content:
                by_content[content] = chunks[start:end]
            start = end
        return by_content

    def with_phrase(self, words: tuple[str, ...]) -> list[int]:
        """The ids of the contents in which these plain words follow each other."""
        select = f"SELECT DISTINCT rowid >> {CHUNK_BITS} FROM bodies WHERE bodies MATCH ?"
        rows = self._db.execute(select, (f'"{" ".join(words)}"',))
        return [content for (content,) in rows if content in self.files_by_content]

    def chunks(self, file: File) -> list[Chunk]:
        bounds = (file.content << CHUNK_BITS, (file.content + 1) << CHUNK_BITS)
        return list(map(Chunk._make, self._db.execute("SELECT * FROM chunks WHERE id >= ? AND id < ?", bounds)))

    def named(self, name: str) -> list[Definition]:
        """The definitions of a name, in any case."""
        return self._definitions("name = ?", name)

    def containing(self, part: str) -> list[Definition]:
        """The definitions whose name contains `part`, in any case."""
        return self._definitions("instr(lower(name), lower(?))", part)

    def definitions(self, file: File) -> list[Definition]:
        rows = self._db.execute("SELECT * FROM definitions WHERE content = ? ORDER BY rowid", (file.content,))
        return [Definition(file.path, *row[1:]) for row in rows]

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = sources.read(self._checkout, path)
        return self._texts[path]

    def lines(self, path: str, start: int, end: int) -> list[str]:
        return self.text(path).split("\n", end)[start - 1 : end]

    def line(self, path: str, number: int) -> str:
        return "".join(self.lines(path, number, number))

    def _definitions(self, condition: str, value: str) -> list[Definition]:
        rows = self._db.execute(f"SELECT * FROM definitions WHERE {condition}", (encode(value).decode(),))
        found = (Definition(file.path, *row[1:]) for row in rows for file in self.files_by_content.get(row[0], ()))
        return sorted(found, key=lambda each: (each.path, each.start_line))


def with_index(project: Project, question: Callable[[Index], T]) -> T:
    """Call `question` with an up-to-date index, even if the stored one is damaged or cannot be written."""
    uses = memo.store(project, "uses")

    def answer(stored: Database) -> T:
        db = stored.connection
        db.execute("PRAGMA cache_size = -64000")
        has_changed = refresh.refresh(db, project.checkout, stored.save)
        if has_changed and stored.kept and refresh.is_mostly_waste(db):
            uses.discard()
            raise Outdated("most of it is old versions")
        return question(Index(db, project.checkout, uses))

    with suppress(OSError):
        project.prepare()
    return database.cache(project).use(answer)
