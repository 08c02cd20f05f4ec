"""Search what was said and done in spawns, and cut a session into the parts between its compactions."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from meridian import secrets
from meridian.errors import NotFound
from meridian.records import history, sessions
from meridian.records.spawn import Spawn, is_spawn_id
from meridian.search.fulltext import index, snippets, spelling
from meridian.search.fulltext.ranking import rank
from meridian.search.history import finder, spawn_index
from meridian.store.cache import Database
from meridian.store.project import Project
from meridian.text import encode, one_line

Messages = Iterable[tuple[str, str]]
"""The role and the text of each."""

_ALWAYS_CHECKED = 200


class Reader(NamedTuple):
    """How to read a spawn's transcript, which takes knowledge of its harness."""

    messages: Callable[[Project, Spawn], Messages]
    stamp: Callable[[Project, Spawn], str]


class Said(NamedTuple):
    """One message of a session, and where it stands."""

    spawn_id: str | None
    role: str
    text: str
    compaction: int
    """How many compactions came after it."""
    position: int
    """Its place between two compactions, from 1."""


def spawns_of(project: Project, reference: str) -> list[Spawn]:
    """The spawns of a session, oldest first. It is named by `pN`, by `cN` or by its harness's id for it."""
    if is_spawn_id(reference) or reference.startswith("@"):
        return [history.find(project, reference)]
    session = sessions.get(project, reference)
    harness_id = session.harness_session_id if session else reference
    found = history.select(project, chat_id=[reference], kind=["primary"]) if session else []
    if not found and harness_id:
        found = history.select(project, harness_session_id=[harness_id])
    if found:
        return found[::-1]
    raise NotFound(
        f"no transcript is recorded for the session '{one_line(reference, 60)}'",
        "Name its spawn (see `meridian spawn list --all`), or give its harness's own transcript with --file.",
    )


def locate(parts: Iterable[tuple[str | None, Messages]]) -> list[Said]:
    """The messages of a session's spawns in one list. Secrets are masked here, before any cut can split one."""
    flat = [(spawn_id, role, text) for spawn_id, messages in parts for role, text in messages]
    later_compactions = sum(role == "compaction" for _, role, _ in flat)
    position = 0
    known = secrets.known()
    located: list[Said] = []
    for spawn_id, role, text in flat:
        if role == "compaction":
            later_compactions, position = later_compactions - 1, 0
        position += 1
        located.append(Said(spawn_id, role, secrets.mask(text, known), later_compactions, position))
    return located


def search_session(session: Sequence[Said], query: str, limit: int) -> tuple[list[Said], dict[str, list[str]]]:
    """The best messages, each cut to a snippet, and the typos that were corrected."""
    with index.temporary(said.text for said in session) as messages:
        reading = spelling.read(messages, query)
        ranking = rank(messages, reading.terms, limit)
    best = [session[hit.number] for hit in ranking.hits]
    cut = snippets.best(([said.text] for said in best), ranking.terms)
    return [said._replace(text=snippet.text) for said, snippet in zip(best, cut, strict=True)], reading.corrections


def search_all(project: Project, reader: Reader, request: finder.Request) -> tuple[list[Said], dict[str, list[str]]]:
    """The best spawns, each with a snippet of its best message, and the typos that were corrected."""

    def find(database: Database) -> finder.Answer:
        transcripts = spawn_index.SpawnIndex(database, project, _source(project, reader))
        transcripts.catch_up("Indexing transcripts")
        return finder.find(transcripts, request, _ALWAYS_CHECKED)

    answer = spawn_index.cache(project, "transcripts").use(find)
    found: list[Said] = []
    for spawn in spawn_index.spawns(project, answer.hits):
        if session := _read(project, reader, spawn):
            (snippet,) = snippets.best([[said.text for said in session]], answer.terms)
            found.append(session[snippet.part]._replace(text=snippet.text))
    return found, answer.corrections


def _read(project: Project, reader: Reader, spawn: Spawn | None) -> list[Said]:
    try:
        return locate([(spawn.id, reader.messages(project, spawn))]) if spawn else []
    except PermissionError:
        return []


def _source(project: Project, reader: Reader) -> index.Source:
    def stamp(spawn: Spawn | None) -> int:
        try:
            return 1 + zlib.crc32(encode(reader.stamp(project, spawn))) if spawn else index.ABSENT
        except PermissionError:
            return index.ABSENT

    def stamps(numbers: Sequence[int]) -> list[int]:
        return [stamp(spawn) for spawn in spawn_index.spawns(project, numbers)]

    def texts(numbers: Sequence[int]) -> Iterator[str]:
        for spawn in spawn_index.spawns(project, numbers):
            yield "\n".join(said.text for said in _read(project, reader, spawn))

    return index.Source(stamps, texts)
