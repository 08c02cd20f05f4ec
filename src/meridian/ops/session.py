"""Read and search the transcripts of sessions."""

import os
import shlex
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from meridian import notice
from meridian.errors import MeridianError, UsageError
from meridian.ops import _windows
from meridian.ops._found import best_corrections, listing
from meridian.ops._operation import operation
from meridian.ops._windows import LATEST, Window
from meridian.ops.spawn_log import NumberedMessage
from meridian.schema import Arg
from meridian.search.history import filters
from meridian.search.history.filters import UNFILTERED, Filters
from meridian.store.project import Project, find_project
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
    uncut: bool
    """Whether the text form shows long messages whole, as JSON always does."""


class TranscriptHit(TypedDict):
    spawn_id: str | None
    snippet: str
    role: str
    segment: int
    message_index: int
    open: str
    """The command that shows the message with its neighbours."""
    project: NotRequired[str]
    """Its folder, if the hit is in another project of the workspace."""


class TranscriptHits(TypedDict):
    """`corrections` says how each misspelt word of the query was read."""

    results: list[TranscriptHit]
    corrections: dict[str, list[str]]


def _log_text(result: SessionLog) -> str:
    lines = [f"Session {result['session_id']}, messages {result['showing']} of {result['segment_messages']}"]
    for each in result["messages"]:
        content = each["content"].strip()
        shown = content if result["uncut"] else cut_middle(content, _LONGEST_MESSAGE)
        lines.append(f"{each['index']} [{each['role']}] {shown}")
    if result["has_older"]:
        lines.append("(-n 0 shows all)")
    if result["has_earlier_segments"]:
        lines.append(f"(-c {result['segment'] + 1} shows what came before this compaction)")
    return "\n".join(lines)


@operation("session log", text=_log_text)
def log(
    project: Project,
    ref: Annotated[str, Arg("p3, c3 or a harness's session id; else your own, or the latest", positional=True)] = "",
    compaction: Annotated[int, Arg("Show the segment this many compactions back", "-c --compaction", low=0)] = 0,
    last: Annotated[int, Arg("How many of the latest messages; 0 for all", "-n --last", low=0)] = 5,
    offset: Annotated[int, Arg("Leave out this many of the latest first", low=0)] = 0,
    file: _File = None,
    window: Window = LATEST,
    truncate: Annotated[bool, Arg("Cut long messages", flag_help="Show long messages whole")] = True,
) -> SessionLog:
    """Show the messages of a session."""
    _windows.require_consistent(window, compaction)
    name = file or ref or os.environ.get("MERIDIAN_SPAWN_ID") or "@latest"
    session = _session(project, ref if file else name, file)
    compactions = sum(said.role == "compaction" for said in session)
    if window.segment is not None:
        compaction = _windows.compactions_back(window.segment, compactions)
    if compaction > compactions:
        advice = f"Give -c a number from 0 to {compactions}." if compactions else "Leave out -c."
        noun = "compaction" if compactions == 1 else "compactions"
        raise MeridianError(f"{name} has {compactions or 'no'} {noun}", advice)
    segment = [said for said in session if window.across or said.compaction == compaction]
    start, end = _windows.bounds(window, len(segment), last, offset)
    return {
        "session_id": session[-1].spawn_id if session and name.startswith("@") and not file else name,
        "total_compactions": compactions,
        "segment": compaction,
        "segment_messages": len(segment),
        "showing": f"{start + 1}-{end}" if end > start else "0-0",
        "messages": [{"index": i + 1, "role": segment[i].role, "content": segment[i].text} for i in range(start, end)],
        "has_newer": end < len(segment),
        "has_older": start > 0,
        "has_earlier_segments": compaction < compactions and not window.across,
        "uncut": not truncate,
    }


def _search_text(result: TranscriptHits) -> str:
    text = listing([_hit_text(hit) for hit in result["results"]], result["corrections"], "No transcript matches.")
    return f"{text}\nOpen: {result['results'][0]['open']}" if result["results"] else text


def _hit_text(hit: TranscriptHit) -> str:
    spawn = f"{hit['spawn_id']} " if hit["spawn_id"] else ""
    segment = f"-c {hit['segment']} " if hit["segment"] else ""
    place = f"{hit['project']} " if "project" in hit else ""
    return f"{place}{spawn}{segment}#{hit['message_index']} [{hit['role']}] {hit['snippet']}"


@operation("session search", text=_search_text, tool="session_search")
def search(
    project: Project,
    query: Annotated[str, Arg('Any words, and "phrases in quotes"', positional=True)],
    ref: Annotated[str, Arg("Search only this session: p3, c3 or a harness's session id", positional=True)] = "",
    only: Filters = UNFILTERED,
    limit: Annotated[int, Arg("How many results to show", low=1)] = 20,
    fresh: Annotated[bool, Arg("First check every transcript for changes made outside Meridian")] = False,
    file: _File = None,
    workspace: Annotated[bool, Arg("Also search the projects in workspace.projects")] = False,
) -> TranscriptHits:
    """Find what was said and done in any spawn, best first: one result for each spawn, or with REF each message."""
    from meridian.search.history import finder, transcripts
    from meridian.spawn.output import transcript

    if workspace and (ref or file):
        raise UsageError("--workspace searches many sessions, but one is named", "Leave out one of the two.")
    if not (ref or file):
        request = finder.Request(query, limit, filters.conditions(project, only), fresh)
        reader = transcripts.Reader(transcript.messages, transcript.stamp)
        found, tried = transcripts.search_all(project, reader, request)
    elif any(only):
        raise UsageError("filters choose among sessions, but one is named", "Leave out the filters, or REF and --file.")
    else:
        found, tried = transcripts.search_session(_session(project, ref, file), query, limit)
    results = [_hit(said, ["--file", file] if file else [ref or said.spawn_id or ""]) for said in found]
    if workspace:
        # Scores of different indexes cannot be compared, so the projects take turns.
        elsewhere = (_search_other(other, query, only, limit, fresh) for other in _other_projects(project))
        results = [hit for rank in zip_longest(results, *elsewhere) for hit in rank if hit][:limit]
    return {"results": results, "corrections": best_corrections(tried, (each["snippet"] for each in results))}


def _hit(said: "Said", session: list[str]) -> TranscriptHit:
    """A search result. `session` is the arguments that name its session to `session log`."""
    segment = ["-c", str(said.compaction)] if said.compaction else []
    return {
        "spawn_id": said.spawn_id,
        "snippet": said.text,
        "role": said.role,
        "segment": said.compaction,
        "message_index": said.position,
        "open": shlex.join(["meridian", "session", "log", *session, *segment, "--around", str(said.position)]),
    }


def _other_projects(project: Project) -> list[Project]:
    from meridian.config import settings
    from meridian.config.sections import workspace

    folders = [project.root / os.path.expanduser(each) for each in settings.read(project, workspace.Settings).projects]
    if not folders:
        notice.warn("workspace.projects names no other project, so only this one is searched")
    for folder in folders:
        if not folder.is_dir():
            notice.warn(f"{folder}, in workspace.projects, is not a folder")
    others = dict.fromkeys(find_project(folder) for folder in folders if folder.is_dir())
    return [other for other in others if other.root != project.root and other.state.is_dir()]


def _search_other(other: Project, query: str, only: Filters, limit: int, fresh: bool) -> list[TranscriptHit]:
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in other.variables().items())
    hits = search(other, query, only=only, limit=limit, fresh=fresh)["results"]
    return [{**hit, "project": str(other.root), "open": f"{variables} {hit['open']}"} for hit in hits]


def _session(project: Project, ref: str, file: str | None) -> "list[Said]":
    from meridian.search.history import transcripts
    from meridian.spawn.output import transcript

    if ref and file:
        raise UsageError("both a session and --file are given", "Give one of them.")
    if file:
        return transcripts.locate([(None, transcript.from_file(project.cwd / os.path.expanduser(file)))])
    spawns = transcripts.spawns_of(project, ref)
    return transcripts.locate((spawn.id, transcript.messages(project, spawn)) for spawn in spawns)
