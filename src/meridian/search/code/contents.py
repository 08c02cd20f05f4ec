"""Add a file's text to the index. It is stored once, whichever paths and worktrees hold it."""

import hashlib
import sqlite3

from meridian.search.code import chunks, paths, syntax, terms
from meridian.search.code.database import CHUNK_BITS
from meridian.text import encode


def add(db: sqlite3.Connection, path: str, text: str) -> int:
    """The id of this content, which is parsed only if it is new."""
    digest = hashlib.sha256(encode(f"{paths.suffix(path)}\0{text}")).digest()
    if row := db.execute("SELECT id FROM contents WHERE digest = ?", (digest,)).fetchone():
        return row[0]
    content: int = db.execute("SELECT coalesce(max(id), 0) + 1 FROM contents").fetchone()[0]
    definitions, uses = syntax.outline(path, text)
    lengths = _add_chunks(db, content, text.split("\n"), definitions)
    db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", (content, digest, sum(lengths), len(lengths)))
    db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", [(content, *each) for each in definitions])
    # One row for a file: a row and an index entry for each call would take longer to write than the parse takes.
    packed = "".join([f"\n{name}\t{kind}\t{line}" for name, kind, line in uses])
    db.execute("INSERT INTO uses VALUES (?, ?)", (content, packed))
    return content


def _add_chunks(db: sqlite3.Connection, content: int, lines: list[str], defined: list[syntax.Definition]) -> list[int]:
    places: list[tuple[int, int, int, int, str]] = []
    words: list[tuple[int, str, str]] = []
    for number, (start, end, symbol, names) in enumerate(chunks.split(lines, defined), content << CHUNK_BITS):
        if body := terms.expand("\n".join(lines[start - 1 : end])):
            places.append((number, start, end, body.count(" ") + 1, symbol))
            words.append((number, body, terms.expand(" ".join(names))))
    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", places)
    db.executemany("INSERT INTO words (rowid, body, names) VALUES (?, ?, ?)", words)
    return [length for _, _, _, length, _ in places]
