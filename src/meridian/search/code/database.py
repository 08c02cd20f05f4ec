"""The index's tables."""

from meridian.search.code.terms import TOKENIZER
from meridian.store.cache import Cache
from meridian.store.project import Project

# Raise it when a grammar or the way to cut chunks or terms changes.
VERSION = 3
CHUNK_BITS = 20
"""A chunk's id is its content's id, followed by this many bits that count the chunks."""

_SCHEMA = f"""-- Version {VERSION}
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


def cache(project: Project) -> Cache:
    return Cache(project.cache / "code.sqlite", _SCHEMA)
