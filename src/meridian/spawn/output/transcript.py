"""What was said and done in a spawn, as readable messages, whatever its harness."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.harness import base, events
from meridian.harness.interactive import base as interactive
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_text
from meridian.spawn.output import turns
from meridian.spawn.primary import source
from meridian.store import files
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import cut_middle

KEPT = "transcript.jsonl"
_LONGEST_KEPT_RESULT = 4000


class Message(NamedTuple):
    role: str
    """`user`, `assistant`, `tool` (a call), `result`, `notice`, `error` or `compaction`."""
    text: str


def messages(project: Project, spawn: Spawn) -> list[Message]:
    folder = Folder.of(project, spawn.id)
    if (folder.path / KEPT).exists():
        return [Message(as_text(e.get("role")), as_text(e.get("text"))) for e in Journal(folder.path / KEPT).events()]
    if source.is_interactive(project, spawn):
        return list(from_events(source.of(project, spawn).entries()))
    prompt = files.read_text(folder.prompt)
    found = [Message("user", prompt)] if prompt else []
    sent = {as_text(line.get("id")): as_text(line.get("text")) for line in folder.turns.events() if "id" in line}
    found += (
        Message("user", as_text(line.get("text"))) for line in folder.turns.events() if line.get("event") == "added"
    )
    all_turns = turns.read(folder, spawn)
    for index, turn in enumerate(all_turns):
        if turn.prompt:
            found.append(Message("user", turn.prompt))
        harness, output = base.load(turn.adapter), turns.output_of(folder, all_turns, index)
        if harness.QUIRKS.structured:
            found += from_events(output.events(harness, final=True), sent)
        elif text := output.text().strip():
            found.append(Message("assistant", text))
    return found


def stamp(project: Project, spawn: Spawn) -> str:
    """A short text that changes whenever the transcript does."""
    folder = Folder.of(project, spawn.id)
    if source.is_interactive(project, spawn) and not (folder.path / KEPT).exists():
        return f"{spawn.status} {source.of(project, spawn).stamp()}"
    sizes = (files.size(path) for path in (folder.output, folder.turns.path, folder.path / KEPT, folder.prompt))
    return f"{spawn.status} {' '.join(map(str, sizes))}"


class Follower:
    """Gives each message of a growing transcript once."""

    def __init__(self, project: Project) -> None:
        self._project, self._stamp = project, ""
        self._given, self._length = 0, 0

    def fresh(self, spawn: Spawn) -> list[Message]:
        before, self._stamp = self._stamp, stamp(self._project, spawn)
        if self._stamp == before or not (whole := messages(self._project, spawn)):
            return []
        found = whole[self._given :]
        # The output of a text harness is one message, which grows.
        if 0 < self._given <= len(whole) and (rest := whole[self._given - 1].text[self._length :].strip()):
            found.insert(0, whole[self._given - 1]._replace(text=rest))
        self._given, self._length = len(whole), len(whole[-1].text)
        return found


def latest_event(project: Project, spawn: Spawn) -> events.Event | None:
    """The last thing worth showing, read from the end of the output only."""
    folder = Folder.of(project, spawn.id)
    if not (started := turns.read(folder, spawn)):
        return None
    harness = base.load(started[-1].adapter)
    tail = turns.Tail(folder.output, max(started[-1].output, files.size(folder.output) - 65536))
    if not harness.QUIRKS.structured:
        return events.Said(tail.text().strip().rpartition("\n")[2])
    shown = [each for each in tail.events(harness) if isinstance(each, events.Said | events.Called | events.Noted)]
    return shown[-1] if shown else None


def latest_words(event: events.Event | None) -> str:
    if isinstance(event, events.Noted):
        return event.text
    return next((message.text for message in from_events([event] if event else [])), "")


def keep(project: Project, spawn_id: str, found: Iterable[Message]) -> None:
    """Store a transcript in readable form, which then stands in for the raw output."""
    short = (m._replace(text=cut_middle(m.text, _LONGEST_KEPT_RESULT)) if m.role == "result" else m for m in found)
    lines = "".join(json.dumps(message._asdict()) + "\n" for message in short)
    files.replace(project.folder(spawn_id) / KEPT, lines)


def from_file(path: Path) -> list[Message]:
    """The messages in a file: a stream or a transcript of any harness that we know, or else plain text."""
    os.stat(path)  # Raises if there is no such file, which the readers below would take for an empty one.
    kept = (interactive.load(name).read_file(path) for name in interactive.HARNESSES)
    streamed = (turns.Tail(path).events(base.load(name), final=True) for name in base.ADAPTERS)
    readings = (list(from_events(each)) for each in (*kept, *streamed))
    best = max(readings, key=lambda reading: sum(len(message.text) for message in reading))
    return best or [Message("assistant", files.read_text(path) or "")]


def from_events(stream: Iterable[interactive.Entry], sent: dict[str, str] | None = None) -> Iterator[Message]:
    said = None
    for event in stream:
        match event:
            case events.Said(text) | events.Finished(str() as text) if text.strip() and text != said:
                said = text
                yield Message("assistant", text)
            case events.Called(tool, given):
                said = None
                yield Message("tool", f"{tool}: {_describe(given)}")
            case events.Returned(text):
                yield Message("result", text)
            case interactive.UserTyped(text):
                said = None
                yield Message("user", text)
            case interactive.Compacted(summary):
                yield Message("compaction", summary)
            case events.Heard(message_id) if sent and message_id in sent:
                said = None
                yield Message("user", sent[message_id])
            case events.Noted(text, None):
                yield Message("notice", text)
            case events.Throttled(text):
                yield Message("notice", f"{text}; retrying")
            case events.Denied(text):
                yield Message("error", f"denied: {text}")
            case events.Failed(_, text):
                yield Message("error", text)
            case _:
                pass


def _describe(given: Json) -> str:
    return as_text(given.get("command")) or " ".join(f"{key}={value}" for key, value in given.items())
