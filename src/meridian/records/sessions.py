"""Sessions, whose state is found by applying the events of `sessions.jsonl` in order.

Each primary agent has a session. The earlier program meridian-channel also wrote one for each spawn, so a journal that
it left can be huge.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.records.version import FORMAT_VERSION, require_readable
from meridian.shapes import Json, as_text
from meridian.store import files, locks
from meridian.store.journal import Journal, events_on, now
from meridian.store.project import Project

_ID = re.compile(r"c[1-9][0-9]{0,14}")
_BLOCK = 1 << 16


class Session(NamedTuple):
    """Each field but `work_ids` has the name that it has in the journal."""

    chat_id: str
    session_instance_id: str = ""
    harness: str = ""
    harness_session_id: str = ""
    model: str = ""
    agent: str | None = None
    execution_cwd: str | None = None
    forked_from_chat_id: str | None = None
    started_at: str | None = None
    stopped_at: str | None = None
    active_work_id: str | None = None
    """None if it never chose a work item; empty once it has cleared its choice."""
    work_ids: tuple[str, ...] = ()
    """Every item that has been its active one."""


_STORED = tuple(name for name in Session._fields if name != "work_ids")


def journal(project: Project) -> Journal:
    return Journal(project.state / "sessions.jsonl")


def is_chat_id(text: object) -> bool:
    return isinstance(text, str) and _ID.fullmatch(text) is not None


def apply(session: Session | None, event: Json) -> Session | None:
    """The state after one event. A second `start` under the same id begins the session afresh."""
    values: Json = {key: value for key, value in event.items() if key in _STORED and isinstance(value, str)}
    kind, instance = event.get("event"), as_text(event.get("session_instance_id"))
    if kind in ("start", "update", "stop"):
        require_readable(event)
    if kind == "start":
        session = Session(event["chat_id"])
    elif not session or kind not in ("update", "stop") or instance not in ("", session.session_instance_id):
        return session
    if not values.get("harness_session_id"):
        values.pop("harness_session_id", None)
    if (work := values.get("active_work_id")) and work not in session.work_ids:
        values["work_ids"] = (*session.work_ids, work)
    return session._replace(**values)


def get(project: Project, chat_id: str) -> Session | None:
    """The session with this id. It reads the journal backwards, and only as far as the session's start."""
    if not is_chat_id(chat_id):
        return None
    last = _last_number(project)
    if last and int(chat_id[1:]) > last:
        return None
    events: list[Json] = []
    lines = _lines_backwards(journal(project).path, f'"{chat_id}"'.encode())
    for event in (event for line in lines for event in reversed(events_on(line))):
        if event.get("chat_id") == chat_id:
            events.append(event)
            if event.get("event") == "start":
                break
    session = None
    for event in reversed(events):
        session = apply(session, event)
    return session


def every(project: Project) -> list[Session]:
    """All sessions, newest first. Reads the whole journal."""
    found: dict[str, Session] = {}
    for event in journal(project).events():
        if is_chat_id(chat_id := event.get("chat_id", "")) and (session := apply(found.get(chat_id), event)):
            found[chat_id] = session
    return sorted(found.values(), key=lambda session: -int(session.chat_id[1:]))


def start(project: Project, **values: object) -> Session:
    """Record a session under the next id. `values` are keys of the `start` event: harness, model, agent and so on."""
    project.prepare()
    with locks.locked(project.state / "session-id-counter.flock"):
        last = _last_number(project) or max((int(each.chat_id[1:]) for each in every(project)), default=0)
        number = last + 1
        files.replace(project.state / "session-id-counter", f"{number}\n")
    session = Session(f"c{number}", os.urandom(16).hex())
    required: Json = {"harness": "", "model": "", "started_at": now()}
    return _append(project, session, "start", required | values)


def resume(project: Project, session: Session, **values: object) -> Session:
    """Start a stopped session again under its own id."""
    again = Session(session.chat_id, os.urandom(16).hex())
    return _append(project, again, "start", {"started_at": now()} | values)


def update(project: Project, session: Session, **values: str) -> Session:
    """Record its `harness_session_id` or `active_work_id`."""
    return _append(project, session, "update", values)


def stop(project: Project, session: Session) -> Session:
    return _append(project, session, "stop", {"stopped_at": now()})


def _append(project: Project, session: Session, name: str, values: Json) -> Session:
    event: Json = {"v": FORMAT_VERSION, "event": name, "chat_id": session.chat_id}
    event["session_instance_id"] = session.session_instance_id
    if name != "stop":
        # meridian-channel skips a start or an update that lacks this key.
        event["harness_session_id"] = ""
    event |= {key: value for key, value in values.items() if value is not None}
    journal(project).append(event)
    return apply(session, event) or session


def _last_number(project: Project) -> int:
    """The number of the last id given out; 0 if the counter is missing or damaged."""
    text = (files.read_text(project.state / "session-id-counter") or "").strip()
    return int(text) if is_chat_id(f"c{text}") else 0


def _lines_backwards(path: Path, holding: bytes) -> Iterator[bytes]:
    """The lines that hold those bytes, last first."""
    if not (end := files.size(path)):
        return
    with open(path, "rb") as file:
        partial = b""
        while end:
            offset = file.seek(max(0, end - _BLOCK))
            block = file.read(end - offset) + partial
            if offset:  # The block's first line may have begun in the block before.
                partial, _, whole = block.partition(b"\n")
            else:
                whole = block
            if holding in whole:
                yield from (line for line in whole.split(b"\n")[::-1] if holding in line)
            end = offset
