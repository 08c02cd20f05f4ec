"""The commits that led to a checkout: the files that each changed, and how like a query its message is."""

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from meridian import secrets
from meridian.search.code import terms
from meridian.search.code.bm25 import MESSAGE, rarity
from meridian.store.cache import Cache, Database, Outdated
from meridian.store.project import Project
from meridian.workspace import git

DEPTH = 5000
"""How many of the newest commits are read. So a longer history costs no more."""
# A larger commit, such as a reformatting, says little about any one of its files.
_MOST_FILES = 30
_MESSAGE_CHARACTERS = 2000
# A partial clone would otherwise download the objects that it lacks.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_SCHEMA = f"""-- Version 1
CREATE TABLE commits (number INTEGER PRIMARY KEY, id TEXT UNIQUE, length INTEGER, changes TEXT);
CREATE VIRTUAL TABLE messages USING fts5(terms, content='', columnsize=0, tokenize='{terms.TOKENIZER}');
CREATE VIRTUAL TABLE in_messages USING fts5vocab(messages, instance);
"""


class Commit(NamedTuple):
    """An earlier commit, as evidence for a query."""

    files: list[str]
    """What it changed, under today's names, as paths from the checkout. Empty for a large commit."""
    weight: float
    """How much it says about each of its files: the fewer it changed, the more."""
    likeness: float
    """The BM25 score of its message."""


class _Changes(NamedTuple):
    """What a commit did, in paths from the repository's top."""

    files: list[str]
    renamed: dict[str, str]
    """The new name for each old one."""


def recent(project: Project, stems: Sequence[str]) -> list[Commit]:
    """HEAD and its ancestors, newest first, without merges. There are none if git cannot tell."""
    repository = git.locate(project.checkout)
    if not repository:
        return []
    with suppress(git.GitError, OSError):
        # A commit with no parent, such as the last of a shallow clone, seems to add every file.
        ids = repository.run("rev-list", f"-{DEPTH}", "--no-merges", "--min-parents=1", "HEAD", "--", env=_OFFLINE)
        folder = "".join(f"{part}/" for part in project.checkout.resolve().relative_to(repository.top).parts)

        def answer(stored: Database) -> list[Commit]:
            _catch_up(stored.connection, repository, ids.split())
            return _read(stored.connection, ids.split(), stems, folder)

        return Cache(project.cache / "commits.sqlite", _SCHEMA).use(answer) if ids else []
    return []


def _catch_up(db: sqlite3.Connection, repository: git.Repository, ids: list[str]) -> None:
    """Store the commits that are new. All branches and worktrees share the store."""
    known = {row[0] for row in db.execute("SELECT id FROM commits")}
    if len(known) > 3 * DEPTH:
        raise Outdated("most of its commits are too old, or on other branches")
    missing = [each for each in ids if each not in known]
    if not missing:
        return
    rows: list[tuple[int, str, int, str]] = []
    messages: list[tuple[int, str]] = []
    hidden = secrets.known()
    for number, (commit, message, changes) in enumerate(_parse(_describe(repository, missing)), len(known)):
        text = terms.expand(secrets.mask(message, hidden)[:_MESSAGE_CHARACTERS])
        kept = changes if len(changes.files) <= _MOST_FILES else changes._replace(files=[])
        rows.append((number, commit, text.count(" ") + 1, json.dumps(kept)))
        messages.append((number, text))
    db.executemany("INSERT INTO commits VALUES (?, ?, ?, ?)", rows)
    db.executemany("INSERT INTO messages (rowid, terms) VALUES (?, ?)", messages)


def _describe(repository: git.Repository, ids: list[str]) -> str:
    """Git's account of these commits: for each, its id, its message, and then a status and a path for each file."""
    command = ("diff-tree", "--stdin", "--always", "-r", "-z", "--name-status", "--encoding=UTF-8", "--format=%H%x00%B")
    listed = "".join(f"{each}\n" for each in ids).encode()
    try:
        return repository.run(*command, "-M", "-l200", stdin=listed, env=_OFFLINE)
    except git.GitError:
        # A clone without old contents can still tell the renames that changed nothing.
        return repository.run(*command, "-M100%", stdin=listed, env=_OFFLINE)


def _parse(output: str) -> Iterator[tuple[str, str, _Changes]]:
    """Yield the id, the message and the changes of each commit."""
    fields = iter(output.split("\0"))
    field = next(fields)
    while field:
        commit, message, changes = field, next(fields), _Changes([], {})
        while (field := next(fields, "").strip())[:1].isupper():
            path = next(fields)
            if field.startswith("R"):
                old, path = path, next(fields)
                changes.renamed[old] = path
            changes.files.append(path)
        yield commit, message, changes


def _read(db: sqlite3.Connection, ids: list[str], stems: Sequence[str], folder: str) -> list[Commit]:
    """The stored commits with these ids. No other commit in the store affects the answer."""
    stored = {row[0]: row[1:] for row in db.execute("SELECT id, number, length, changes FROM commits")}
    rows: list[tuple[int, int, str]] = [stored[each] for each in ids if each in stored]
    likeness = _likeness(db, {number: length for number, length, _ in rows}, stems)
    today: dict[str, str] = {}
    found: list[Commit] = []
    for number, _, text in rows:
        changes = _Changes(*json.loads(text))
        files = [today.get(path, path) for path in changes.files]
        today.update({old: today.get(new, new) for old, new in changes.renamed.items()})
        inside = [path.removeprefix(folder) for path in files if path.startswith(folder)]
        found.append(Commit(inside, 1 / math.sqrt(len(files) or 1), likeness[number]))
    return found


def _likeness(db: sqlite3.Connection, lengths: dict[int, int], stems: Sequence[str]) -> dict[int, float]:
    """The BM25 score of each commit's message, by the commit's number."""
    scores = dict.fromkeys(lengths, 0.0)
    mean_length = sum(lengths.values()) / max(1, len(lengths))
    for stem in stems:
        (places,) = db.execute("SELECT json_group_array(doc) FROM in_messages WHERE term = ?", (stem,)).fetchone()
        counts: Counter[int] = Counter(number for number in json.loads(places) if number in lengths)
        weight = rarity(len(counts), len(lengths))
        for number, count in counts.items():
            scores[number] += weight * MESSAGE.score(count, lengths[number] / mean_length)
    return scores
