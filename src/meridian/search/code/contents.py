"""Add files' texts to the index. A text is stored once, whichever paths and worktrees hold it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from meridian.search.code import chunks, paths, syntax, terms
from meridian.search.code.database import CHUNK_BITS
from meridian.store import sqlite
from meridian.text import encode

# Parsing releases the GIL, and is two thirds of the work. More threads than this would only wait for the GIL.
_PARSER_THREADS = 2

Row = tuple[int, str]


def add(db: sqlite.Connection, texts: dict[str, str]) -> dict[str, int]:
    """Store the texts, given by path, and return the id of each path's content. Only new contents are parsed."""
    digests = {path: hashlib.sha256(encode(f"{paths.suffix(path)}\0{text}")).digest() for path, text in texts.items()}
    new = {digest: path for path, digest in digests.items() if not _id_of(db, digest)}
    first: int = db.execute("SELECT coalesce(max(id), 0) + 1 FROM contents").fetchone()[0]
    bodies: list[Row] = []
    names: list[Row] = []
    with ThreadPoolExecutor(_PARSER_THREADS) as pool:
        outlines = list(pool.map(syntax.definitions, new.values(), [texts[path] for path in new.values()]))
    for content, ((digest, path), outline) in enumerate(zip(new.items(), outlines, strict=True), first):
        lengths = _add_chunks(db, content, texts[path].split("\n"), outline, bodies, names)
        db.execute("INSERT INTO contents VALUES (?, ?, ?, ?)", (content, digest, sum(lengths), len(lengths)))
        db.executemany("INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", [(content, *each) for each in outline])
    # In one go: between other statements FTS5 would write a segment for each file, and then merge them all.
    db.executemany("INSERT INTO bodies (rowid, terms) VALUES (?, ?)", bodies)
    db.executemany("INSERT INTO names (rowid, terms) VALUES (?, ?)", names)
    return {path: _id_of(db, digest) for path, digest in digests.items()}


def _id_of(db: sqlite.Connection, digest: bytes) -> int:
    """The id of the content with this digest, or 0 if it is not stored."""
    row = db.execute("SELECT id FROM contents WHERE digest = ?", (digest,)).fetchone()
    return row[0] if row else 0


def _add_chunks(
    db: sqlite.Connection,
    content: int,
    lines: list[str],
    outline: list[syntax.Definition],
    bodies: list[Row],
    names: list[Row],
) -> list[int]:
    """Store a content's chunks and return their lengths. Their terms are appended to `bodies` and `names`."""
    places: list[tuple[int, int, int, int, str]] = []
    for number, chunk in enumerate(chunks.split(lines, outline), content << CHUNK_BITS):
        if body := terms.expand("\n".join(lines[chunk.start_line - 1 : chunk.end_line])):
            places.append((number, chunk.start_line, chunk.end_line, body.count(" ") + 1, chunk.symbol))
            bodies.append((number, body))
            if chunk.names:
                names.append((number, terms.expand(" ".join(chunk.names))))
    db.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", places)
    return [length for _, _, _, length, _ in places]
