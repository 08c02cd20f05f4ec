"""Read and search the transcripts of sessions."""

import os
from typing import TYPE_CHECKING, Annotated, TypedDict

from meridian.errors import MeridianError, UsageError
from meridian.ops._found import best_corrections, listing
from meridian.ops._operation import operation
from meridian.ops.spawn_log import NumberedMessage
from meridian.schema import Arg
from meridian.search.history import filters
from meridian.search.history.filters import UNFILTERED, Filters
from meridian.store.project import Project
from meridian.text import cut_middle

if TYPE_CHECKING:
    from meridian.search.history.transcripts import Said

_LONGEST_MESSAGE = 4000
_File = Annotated[str | None, Arg("Read a harness's stream or transcript from this file instead", local=True)]


class SessionLog(TypedDict):
    """Messages of one segment of a session. Segment 0 is the latest, and each compaction ends a segment."""

    session_id: str | None
    total_compactions: int
    segment: int
    segment_messages: int
    showing: str
    messages: list[NumberedMessage]
    has_newer: bool
    has_older: bool
    has_earlier_segments: bool


class TranscriptHit(TypedDict):
    spawn_id: str | None
    snippet: str
    role: str
    segment: int
    message_index: int


class TranscriptHits(TypedDict):
    """`corrections` says how each misspelt word of the query was read."""

    results: list[TranscriptHit]
    corrections: dict[str, list[str]]


def _log_text(result: SessionLog) -> str:
    lines = [f"Session {result['session_id']}, messages {result['showing']} of {result['segment_messages']}"]
    for each in result["messages"]:
        lines.append(f"{each['index']} [{each['role']}] {cut_middle(each['content'].strip(), _LONGEST_MESSAGE)}")
    if result["has_older"]:
        lines.append("(-n 0 shows all)")
    if result["has_earlier_segments"]:
        lines.append(f"(-c {result['segment'] + 1} shows what came before this compaction)")
    return "\n".join(lines)


@operation("session log", text=_log_text)
def log(
    project: Project,
    ref: Annotated[str, Arg("p3, c3 or a harness's session id; else your own, or the latest", positional=True)] = "",
    compaction: Annotated[int, Arg("How many compactions to go back", "-c --compaction", low=0)] = 0,
    last: Annotated[int, Arg("How many of the latest messages; 0 for all", "-n --last", low=0)] = 5,
    offset: Annotated[int, Arg("Leave out this many of the latest first", low=0)] = 0,
    file: _File = None,
) -> SessionLog:
    """Show the messages of a session."""
    name = file or ref or os.environ.get("MERIDIAN_SPAWN_ID") or "@latest"
    session = _session(project, ref if file else name, file)
    compactions = sum(said.role == "compaction" for said in session)
    if compaction > compactions:
        advice = f"Give -c a number from 0 to {compactions}." if compactions else "Leave out -c."
        noun = "compaction" if compactions == 1 else "compactions"
        raise MeridianError(f"{name} has {compactions or 'no'} {noun}", advice)
    segment = [said for said in session if said.compaction == compaction]
    end = max(0, len(segment) - offset)
    start = max(0, end - last) if last else 0
    return {
        "session_id": session[-1].spawn_id if session and name.startswith("@") and not file else name,
        "total_compactions": compactions,
        "segment": compaction,
        "segment_messages": len(segment),
        "showing": f"{start + 1}-{end}" if end else "0-0",
        "messages": [{"index": said.position, "role": said.role, "content": said.text} for said in segment[start:end]],
        "has_newer": end < len(segment),
        "has_older": start > 0,
        "has_earlier_segments": compaction < compactions,
    }


def _search_text(result: TranscriptHits) -> str:
    return listing([_hit_text(hit) for hit in result["results"]], result["corrections"], "No transcript matches.")


def _hit_text(hit: TranscriptHit) -> str:
    spawn = f"{hit['spawn_id']} " if hit["spawn_id"] else ""
    segment = f"-c {hit['segment']} " if hit["segment"] else ""
    return f"{spawn}{segment}#{hit['message_index']} [{hit['role']}] {hit['snippet']}"


@operation("session search", text=_search_text, tool="session_search")
def search(
    project: Project,
    query: Annotated[str, Arg('Any words, and "phrases in quotes"', positional=True)],
    ref: Annotated[str, Arg("Search only this session: p3, c3 or a harness's session id", positional=True)] = "",
    only: Filters = UNFILTERED,
    limit: Annotated[int, Arg("How many results to show", low=1)] = 20,
    fresh: Annotated[bool, Arg("First check every transcript for changes made outside Meridian")] = False,
    file: _File = None,
) -> TranscriptHits:
    """Find what was said and done in any spawn, best first: one result for each spawn, or with REF each message."""
    from meridian.search.history import finder, transcripts
    from meridian.spawn.output import transcript

    if not (ref or file):
        request = finder.Request(query, limit, filters.conditions(project, only), fresh)
        reader = transcripts.Reader(transcript.messages, transcript.stamp)
        found, tried = transcripts.search_all(project, reader, request)
    elif any(only):
        raise UsageError("filters choose among sessions, but one is named", "Leave out the filters, or REF and --file.")
    else:
        found, tried = transcripts.search_session(_session(project, ref, file), query, limit)
    results: list[TranscriptHit] = [
        {"spawn_id": spawn_id, "snippet": text, "role": role, "segment": compaction, "message_index": position}
        for spawn_id, role, text, compaction, position in found
    ]
    return {"results": results, "corrections": best_corrections(tried, (each["snippet"] for each in results))}


def _session(project: Project, ref: str, file: str | None) -> "list[Said]":
    from meridian.search.history import transcripts
    from meridian.spawn.output import transcript

    if ref and file:
        raise UsageError("both a session and --file are given", "Give one of them.")
    if file:
        return transcripts.locate([(None, transcript.from_file(project.cwd / os.path.expanduser(file)))])
    spawns = transcripts.spawns_of(project, ref)
    return transcripts.locate((spawn.id, transcript.messages(project, spawn)) for spawn in spawns)
