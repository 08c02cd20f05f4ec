"""A session's transcript. It is stored as a journal, and replaying that restores the session."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from meridian import secrets
from meridian.errors import MeridianError, NotFound
from meridian.llm.types import ToolCall
from meridian.shapes import Json, as_list, as_object, as_text, parse_object
from meridian.store import files, locks
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import one_line
from meridian.worker.task import quoted_around


@dataclass
class Action:
    """A tool call and its result. They are one object, so that compaction cannot keep one without the other."""

    number: int
    call: ToolCall
    started: bool = False
    result: str | None = None
    failed: bool = False
    changed: str = ""
    """The file that it changed."""
    created: bool = False
    """Whether that file is new. This and the fields below matter only within a turn, and are not in the journal."""
    has_problems: bool = False
    """Whether the checks after the change found a fault in the file."""
    text_before: str = ""
    """The file's text before the change."""
    exit_code: int | None = None

    @property
    def arguments(self) -> Json:
        return parse_object(self.call.arguments)

    @property
    def subject(self) -> str:
        """The call's first argument, shortened: mostly a path or a command."""
        return one_line(as_text(next(iter(self.arguments.values()), "")), 70)

    @property
    def headline(self) -> str:
        outcome = " (failed)" if self.failed else ""
        return f"{self.number}. {self.call.name} {self.subject}{outcome}"


class Step(NamedTuple):
    """One reply of the model. Without actions, it is a report."""

    text: str
    actions: list[Action]
    echo: Json | None = None
    """What the provider wants sent back with this reply, such as signed thinking."""


class UserMessage(NamedTuple):
    """The user's words."""

    text: str
    own_words: str = ""
    """The part that the user wrote, if Meridian added to it."""


class Note(NamedTuple):
    """Our own words to the model: a correction, or the next part of a plan."""

    text: str


Entry = Step | UserMessage | Note


def _messages(entries: Iterable[Entry]) -> str:
    """The user's messages among these entries, with all that Meridian added to them quoted."""
    return "\n\n".join(quoted_around(each.own_words, each.text) for each in entries if isinstance(each, UserMessage))


@dataclass
class Transcript:
    """Everything that was said and done in a session."""

    folder: Path
    entries: list[Entry] = field(default_factory=list[Entry])
    actions: list[Action] = field(default_factory=list[Action])
    turn_start: int = 0
    """The index of the entry with which the current turn began."""
    saved_state: Json = field(default_factory=dict[str, Any])
    """The latest state that other parts of the worker have saved, by name."""

    @property
    def turn_actions(self) -> list[Action]:
        steps = [entry for entry in self.entries[self.turn_start :] if isinstance(entry, Step)]
        return [action for step in steps for action in step.actions]

    @property
    def changed_files(self) -> list[str]:
        return list(dict.fromkeys(action.changed for action in self.actions if action.changed))

    def is_task(self, index: int) -> bool:
        """Whether an entry is the session's first message, or the user's words in this turn."""
        return isinstance(self.entries[index], UserMessage) and (index == 0 or index >= self.turn_start)

    def task_text(self) -> str:
        """The session's first message, and what the user has said in this turn."""
        return _messages(entry for index, entry in enumerate(self.entries) if self.is_task(index))

    def turn_text(self) -> str:
        """What the user has said in this turn."""
        return _messages(self.entries[self.turn_start :])

    def record(self, event: str, **fields: object) -> None:
        """Append an event to the journal and apply it.

        Secrets are masked only in the file. If memory lost them too, a file that is read and written back would lose
        its keys.
        """
        line = {"event": event, **fields}
        Journal(self.folder / "transcript.jsonl").append_locked(secrets.mask_json(line))
        self.apply(line)

    def save_state(self, name: str, value: object) -> None:
        self.record("kept", name=name, value=value)

    def save(self, name: str, text: str) -> None:
        """Put text where the model can read it back."""
        files.replace(self.folder / f"{name}.txt", secrets.mask(text), 0o600)

    def apply(self, event: Json) -> None:
        """Update the state with one event of the journal."""
        text = as_text(event.get("text"))
        match event:
            case {"event": "said"}:
                if event.get("new_turn"):
                    self.turn_start = len(self.entries)
                self.entries.append(UserMessage(text, as_text(event.get("own_words"))))
            case {"event": "note"}:
                self.entries.append(Note(text))
            case {"event": "step"}:
                calls = enumerate(as_list(event.get("calls")), len(self.actions) + 1)
                actions = [Action(number, ToolCall(*call)) for number, call in calls]
                self.entries.append(Step(text, actions, as_object(event.get("echo")) or None))
                self.actions += actions
            case {"event": "started", "number": int(number)} if 0 < number <= len(self.actions):
                self.actions[number - 1].started = True
            case {"event": "result", "number": int(number)} if 0 < number <= len(self.actions):
                action = self.actions[number - 1]
                action.result, action.failed = text, bool(event.get("failed"))
                action.changed = as_text(event.get("changed"))
            case {"event": "kept", "name": str(name)}:
                self.saved_state[name] = event.get("value")
            case _:
                pass

    def close_open_actions(self) -> None:
        """After a crash, tell the model what became of its last calls. None of them is run again."""
        for action in self.actions:
            if action.result is not None:
                continue
            if action.started:
                when = "while this ran, so it may have taken effect. Check before you repeat it"
            else:
                when = "before this ran"
            self.record("result", number=action.number, text=f"The worker was interrupted {when}.", failed=True)


def sessions_folder(project: Project) -> Path:
    return project.state / "worker"


def prepare_sessions_folder(project: Project) -> Path:
    project.prepare()
    sessions_folder(project).mkdir(mode=0o700, exist_ok=True)
    return sessions_folder(project)


def open_session(project: Project, session: str | None, *, fork: bool = False) -> Transcript:
    """Open a new session, an earlier one, or a copy of an earlier one. It stays locked until this process exits."""
    home = prepare_sessions_folder(project)
    if session and not (re.fullmatch(r"w[0-9a-f]+", session) and (home / session).is_dir()):
        raise NotFound(f"the worker has no session '{one_line(session, 60)}' here", "Start a new spawn, with --from.")
    folder = home / (session if session and not fork else f"w{os.urandom(4).hex()}")
    if session and fork:
        shutil.copytree(home / session, folder, symlinks=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if locks.try_lock(folder / "lock") is None:
        raise MeridianError(f"session {session} is in use", "Wait for the spawn that has it, or use --fork.")
    transcript = Transcript(folder)
    for event in Journal(folder / "transcript.jsonl").events():
        transcript.apply(event)
    return transcript
