"""OpenCode in a terminal. Its transcripts are rows in SQLite, or the JSON that `opencode export` prints."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from meridian.harness import events
from meridian.harness.base import Command, Launch
from meridian.harness.interactive.base import Compacted, Entry, TranscriptLocator, UserTyped
from meridian.harness.vendors import opencode
from meridian.shapes import Json, as_object, as_objects, as_text, parse_object
from meridian.store import files

_SINCE = "1000 * coalesce(strftime('%s', :since), 0)"
# Each run has an agent of its own name. A fork's copies of older messages bear older names, or predate the fork.
_SESSIONS = f"""
SELECT session.id FROM session JOIN message ON message.session_id = session.id
WHERE parent_id IS NULL AND directory = :cwd AND session.time_updated >= {_SINCE}
  AND json_extract(data, '$.agent') = :name
  AND json_extract(data, '$.time.created') >= max({_SINCE}, session.time_created - 1000)
GROUP BY session.id ORDER BY max(message.time_created)
"""
_PARTS = f"""
SELECT message.data, part.data FROM message JOIN part ON part.message_id = message.id
WHERE message.session_id = :session AND json_extract(message.data, '$.time.created') >= {_SINCE}
ORDER BY message.time_created, message.id, part.id
"""
_STAMP = "SELECT count(*), max(time_updated) FROM part WHERE session_id = :session"


def new_session() -> str:
    return ""


def command(launch: Launch, locator: TranscriptLocator) -> Command:
    """The command, with an agent named for this run. OpenCode stores that name with each message."""
    argv = [*(launch.command or ["opencode"]), f"--agent={locator.name}"]
    if launch.may_write and launch.sandbox == "full-access":
        argv.append("--auto")
    if launch.first_message:
        argv.append(f"--prompt={launch.first_message}")
    agent: Json = {"mode": "primary", "description": "Meridian's primary session", "permission": {"question": "allow"}}
    # The screen has no flag for a variant, and an agent's variant counts only with the agent's own model.
    if launch.effort and launch.model:
        agent |= {"model": opencode.model(launch), "variant": launch.effort}
    config = opencode.config(launch)
    config["agent"] = as_object(config.get("agent")) | {locator.name: agent}
    env = opencode.variables(config, _attended_permission(launch))
    warnings = opencode.warnings(launch)
    if launch.effort and not launch.model:
        warnings.append("opencode applies an effort only if the model is named too")
    return Command([*argv, *opencode.settings(launch)], env, warnings)


def _attended_permission(launch: Launch) -> Json:
    if launch.sandbox == "read-only":
        return opencode.permission(launch)
    rules = opencode.permission(launch._replace(approval="default"))
    if launch.approval == "confirm":
        return opencode.on_change("ask") | rules
    return {"bash": opencode.allowing(["meridian"])} | rules


def home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "opencode")


def sessions(locator: TranscriptLocator) -> list[str]:
    found = [
        row[0] for row in _query(Path(locator.home), _SESSIONS, since=locator.since, cwd=locator.cwd, name=locator.name)
    ]
    return found if locator.session in found else [locator.session, *found]


def read(home: Path, session: str, since: str) -> Iterator[Entry]:
    for message, part in _query(home, _PARTS, session=session, since=since):
        yield from _entries(parse_object(message), parse_object(part))


def stamp(home: Path, session: str) -> object:
    return _query(home, _STAMP, session=session)


def read_file(path: Path) -> Iterator[Entry]:
    for message in as_objects(files.read_json(path).get("messages")):
        for part in as_objects(message.get("parts")):
            yield from _entries(as_object(message.get("info")), part)


def _query(home: Path, query: str, **values: str) -> list[Any]:
    path = (home / "opencode.db").absolute()
    if not path.is_file():
        return []
    # In a sandbox the files of its write-ahead log may be out of reach, and then only the newest rows are missed.
    for mode in ("mode=ro", "immutable=1"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database:
            return database.execute(query, values).fetchall()
    return []


def _entries(message: Json, part: Json) -> Iterator[Entry]:
    text = as_text(part.get("text"))
    match part.get("type"):
        case "compaction":
            yield Compacted("Session compacted")
        case "text" if message.get("role") == "user":
            if not part.get("synthetic"):
                yield UserTyped(text)
        case "text":
            yield events.Noted(text) if message.get("summary") is True else events.Said(text)
        case "tool":
            yield from opencode.parse_tool(part)
        case "step-finish":
            yield opencode.usage(part)
        case _:
            pass
