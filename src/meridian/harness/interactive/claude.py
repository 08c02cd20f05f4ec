"""Claude Code in a terminal. Its transcripts are projects/FOLDER/ID.jsonl."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from meridian.harness import events
from meridian.harness.base import READING_COMMANDS, Command, Launch, content_text, options
from meridian.harness.interactive.base import Compacted, Entry, TranscriptLocator, UserTyped, is_session_id, records
from meridian.harness.vendors import claude
from meridian.shapes import Json, as_object, as_text
from meridian.store import files

_SESSION_LOG = "sessions.jsonl"
"""In a primary's folder: a line for each session that the person enters."""
_NOT_TYPED = ("<local-command-", "<system-reminder>", "<task-notification>")

home = claude.home


def new_session() -> str:
    import uuid

    return str(uuid.uuid4())


def command(launch: Launch, locator: TranscriptLocator) -> Command:
    # This hook logs each session that starts. Nothing else tells us when /clear or /resume moves to another.
    hook = {"type": "command", "command": f"{{ cat; echo; }} >> {shlex.quote(f'{locator.folder}/{_SESSION_LOG}')}"}
    argv = [
        *(launch.command or ["claude"]),
        "--settings=" + json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}),
    ]
    if locator.session != launch.session:
        argv.append(f"--session-id={locator.session}")
    if launch.session:
        argv.append("--system-prompt-snapshot=off")
    argv += [*_attended_permissions(launch), *claude.settings(launch)]
    if launch.first_message:
        argv += ["--", launch.first_message]
    # Below full access, the person is asked about whatever no pattern allows.
    warnings = claude.unheld_limits(launch) if launch.sandbox == "full-access" else []
    return Command(argv, claude.environment(launch), warnings)


def _attended_permissions(launch: Launch) -> list[str]:
    """Permission flags. Unless the level is read-only or full access, the person approves all but our commands."""
    if launch.sandbox == "read-only" or (launch.sandbox == "full-access" and launch.may_write):
        return claude.permissions(launch)
    mode = {"confirm": "default", "auto": "acceptEdits"}.get(launch.approval)
    commands = ["meridian"] if launch.may_write else READING_COMMANDS
    allowed = [*claude.shell_rules(commands), *launch.mcp_tools]
    return options({"--permission-mode": mode}) + claude.tool_flags(launch, allowed, launch.disallowed_tools)


def sessions(locator: TranscriptLocator) -> list[str]:
    started = [as_text(each.get("session_id")) for each in records(Path(locator.folder, _SESSION_LOG))]
    if not started:
        return [locator.session]  # The user has turned hooks off, or the program is still starting.
    latest_first = dict.fromkeys(reversed(started))
    # A session in which nothing was said has no file, and cannot be resumed.
    return [each for each in reversed(latest_first) if _find(Path(locator.home), each)]


def read(home: Path, session: str, since: str) -> Iterator[Entry]:
    for record in records(_find(home, session), since):
        yield from _entries(record)


def stamp(home: Path, session: str) -> object:
    path = _find(home, session)
    return files.size(path) if path else None


def read_file(path: Path) -> Iterator[Entry]:
    for record in records(path):
        # Its stdout has lines of the same types, but spells this key `session_id`.
        if "session_id" not in record or "sessionId" in record:
            yield from _entries(record)


def _find(home: Path, session: str) -> Path | None:
    """A session's transcript. Every project's folder is tried, since their names are lossy forms of paths."""
    folders = files.names(home / "projects") if is_session_id(session) else []
    return next(filter(os.path.isfile, (home / "projects" / each / f"{session}.jsonl" for each in folders)), None)


def _entries(record: Json) -> Iterator[Entry]:
    if record.get("isSidechain") or record.get("isMeta"):
        return
    text = content_text(as_object(record.get("message")).get("content")).strip()
    match record.get("type"):
        case "system" if record.get("subtype") == "compact_boundary":
            yield Compacted(as_text(record.get("content")) or "Conversation compacted")
        case "user" if record.get("isCompactSummary"):
            yield events.Noted(text)
        case "user":
            yield from claude.parse(record)
            if text and not text.startswith(_NOT_TYPED):
                yield UserTyped(_as_typed(text))
        case "assistant" if record.get("isApiErrorMessage"):
            yield events.Failed("harness_error", text)
        case "assistant":
            yield from claude.parse(record)
        case "attachment" if (queued := as_object(record.get("attachment"))).get("type") == "queued_command":
            if (text := content_text(queued.get("prompt"))) and not text.startswith(_NOT_TYPED):
                yield UserTyped(text)
        case _:
            pass


def _as_typed(text: str) -> str:
    """A message as the person typed it. Claude Code stores a slash command as markup."""
    parts = re.findall(r"(?s)<command-(?:name|args)>(.*?)</command-", text) if text.startswith("<command-") else []
    return " ".join(parts).strip() or text
