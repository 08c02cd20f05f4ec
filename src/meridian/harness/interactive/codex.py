"""Codex in a terminal. It calls its transcripts rollouts: sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from meridian.harness import events
from meridian.harness.base import Command, Launch, content_text
from meridian.harness.interactive.base import (
    TIME,
    Compacted,
    Entry,
    TranscriptLocator,
    UserTyped,
    is_session_id,
    records,
)
from meridian.harness.vendors import codex
from meridian.shapes import Json, as_list, as_object, as_text, parse_object
from meridian.store import files

home = codex.home

# Messages that Codex adds in the user's role.
_NOT_TYPED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>", "<skill>")
_HEAD_LINES = 12
"""How many lines of a rollout are searched for our signature."""
_DAY = 86400


def new_session() -> str:
    return ""


def command(launch: Launch, locator: TranscriptLocator) -> Command:
    level = launch.sandbox if launch.may_write else "read-only"
    argv = list(launch.command or ["codex"])
    if launch.session:
        argv += ["fork" if launch.fork else "resume", launch.session]
    # The shared background server would run commands in its own environment, and so not as this spawn.
    argv += ["--no-daemon"]
    if launch.approval != "default" or level == "full-access":
        argv += ["--ask-for-approval=" + ("never" if level == "full-access" else "on-request")]
    system = f"{launch.system}\n\n{_signature(locator)}"
    argv += codex.settings(launch._replace(sandbox=level, system=system, writable=[f"{locator.folder}/requests"]))
    if launch.first_message:
        argv += ["--", launch.first_message]
    return Command(argv, {} if level == "full-access" else {"MERIDIAN_SANDBOXED": "1"}, codex.warnings(launch))


def _signature(locator: TranscriptLocator) -> str:
    """A line of the instructions by which a run knows its own rollouts."""
    return f"This session is recorded in {locator.folder}."


def sessions(locator: TranscriptLocator) -> list[str]:
    found = [(os.stat(path).st_mtime, session) for path in _recent(locator) if (session := _begun_by(locator, path))]
    if resumed := locator.session and codex.find_log(locator.session, Path(locator.home)):
        found.append((os.stat(resumed).st_mtime, locator.session))
    return [session for _, session in sorted(found)] or [locator.session]


def read(home: Path, session: str, since: str) -> Iterator[Entry]:
    return _entries(records(_find(home, session), since))


def stamp(home: Path, session: str) -> object:
    path = _find(home, session)
    return files.size(path) if path else None


def read_file(path: Path) -> Iterator[Entry]:
    return _entries(records(path))


def _find(home: Path, session: str) -> Path | None:
    return codex.find_log(session, home) if is_session_id(session) else None


def _recent(locator: TranscriptLocator) -> Iterator[Path]:
    """The rollouts that were written during the run. Their folders go by local time, so a day's margin is given."""
    import calendar

    began = calendar.timegm(time.strptime(locator.since, TIME))
    for moment in range(began - _DAY, int(time.time()) + 2 * _DAY, _DAY):
        day = Path(locator.home, "sessions", time.strftime("%Y/%m/%d", time.gmtime(moment)))
        paths = (day / name for name in files.names(day) if name.endswith(".jsonl"))
        yield from (path for path in paths if os.stat(path).st_mtime >= began)


def _begun_by(locator: TranscriptLocator, path: Path) -> str | None:
    """The rollout's id, if this run began it. Time and folder alone would mix up two sessions that run at once."""
    head = islice(records(path), _HEAD_LINES)
    meta = as_object(next(head, Json()).get("payload"))
    # A source that is not a plain name marks one of Codex's own helpers, which inherit the instructions.
    if as_text(meta.get("source")) in ("", "exec") or as_text(meta.get("timestamp")) < locator.since:
        return None
    if parent := meta.get("forked_from_id"):
        # A fork keeps its parent's instructions. Its writable folders are its own, but a read-only one has none.
        roots = [root for root in map(as_text, as_list(meta.get("runtime_workspace_roots"))) if "/spawns/p" in root]
        is_ours = os.path.dirname(roots[0]) == locator.folder if roots else parent == locator.forked_from
    else:
        told = (as_object(each.get("payload")) for each in head)
        is_ours = any(
            _signature(locator) in content_text(each.get("content")) for each in told if each.get("role") == "developer"
        )
    return as_text(meta.get("id")) if is_ours else None


def _entries(lines: Iterable[Json]) -> Iterator[Entry]:
    for record in lines:
        payload = as_object(record.get("payload"))
        match record.get("type"):
            case "compacted":
                yield Compacted(as_text(payload.get("message")) or "Context compacted")
            case "response_item":
                yield from _item(payload)
            case "event_msg":
                yield from codex.parse_log(record, "", nested=False)
            case _:
                pass


def _item(item: Json) -> Iterator[Entry]:
    text = content_text(item.get("content"))
    match item.get("type"):
        case "message" if item.get("role") == "assistant":
            yield events.Said(text)
        case "message" if item.get("role") == "user" and not text.lstrip().startswith(_NOT_TYPED):
            yield UserTyped(text)
        case "function_call":
            given = parse_object(as_text(item.get("arguments")))
            yield events.Called(as_text(item.get("name")), {"command": given["cmd"]} if "cmd" in given else given)
        case "custom_tool_call":
            yield events.Called(as_text(item.get("name")), {"command": item.get("input")})
        case "function_call_output" | "custom_tool_call_output":
            yield events.Returned(content_text(item.get("output")))
        case _:
            pass
