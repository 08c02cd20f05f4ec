"""One turn of a conversation, as a screen needs it: each word once, and each call paired with its result."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian import secrets
from meridian.errors import MeridianError
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_number, as_object, as_objects, as_text
from meridian.spawn.output import transcript
from meridian.spawn.running import attending, control, reconcile
from meridian.store import files, locks
from meridian.store.project import Project

_WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F)))
_LONGEST_WORD = 500
_LARGEST_PREVIEW = 1 << 20
_APPROVAL_POLL_SECONDS = 0.3


class Words(NamedTuple):
    """A piece of the model's reply."""

    text: str
    ends: bool = False
    """It is the last piece of a reply."""


class UserMessage(NamedTuple):
    """What the person said: a message that steered the turn, or in a replay the one that began it."""

    text: str


class Notice(NamedTuple):
    """A message from the worker itself. `fraction` is how far a long job has come, from 0 to 1."""

    text: str
    fraction: float | None = None


class Steps(NamedTuple):
    """The worker's plan, as it now stands."""

    steps: list[Json]


class Change(NamedTuple):
    """An edit to one file."""

    path: str
    old: str
    new: str


class Call(NamedTuple):
    """A call of a tool."""

    number: int
    """Its place in the turn. The id is the model's, and may repeat."""
    id: str
    name: str
    input: Json

    @property
    def subject(self) -> str:
        """Its command, path, query or address."""
        keys = ("command", "query", "path", "url", *self.input)
        return next((text for key in keys if (text := as_text(self.input.get(key)))), "")


class Outcome(NamedTuple):
    """The result of a call."""

    call: Call
    text: str
    failed: bool
    change: Change | None = None


Event = Words | UserMessage | Notice | Steps | Call | Outcome


class Turn:
    def __init__(self, project: Project, spawn: Spawn, allowed: set[str] | None = None) -> None:
        """`allowed` holds the tools that the person has allowed for good, and grows as they allow more."""
        self.spawn = spawn
        self.question: Call | None = None
        """The call that waits for approval. It is cleared once anyone answers, also in another program."""
        self.is_stopping = False
        self._project, self._folder = project, Folder.of(project, spawn.id)
        self._allowed = set[str]() if allowed is None else allowed
        self._secrets = secrets.known()
        self._calls: dict[str, Call] = {}
        self._offset = 0
        self._call_count = 0
        self._approvals_read_at = 0.0
        self._reply = ""
        self._unfinished_word = ""
        self._last_reply = ""
        self._last_notice: str = ""
        self._has_plan = False

    @property
    def is_queued(self) -> bool:
        return self.spawn.status == "queued" and not self._offset

    def fresh(self) -> list[Event]:
        """What has happened since the last call. Once `spawn.done`, there is no more."""
        if not (self.spawn.done or locks.is_held(self._folder.lock)):
            self.spawn = reconcile.find(self._project, self.spawn.id)
        lines, self._offset = attending.events(self._project, self.spawn, self._offset)
        found = [event for line in lines for event in self._read(line)]
        if self.spawn.done:
            found += self._end_reply()
            found += (Outcome(call, "Interrupted.", True) for call in self._calls.values())
            self._calls, self.question = {}, None
        self._settle_question()
        return found

    def replay(self) -> list[Event]:
        """All that has happened in it, starting with what the person said."""
        if not (self._folder.path / transcript.KEPT).exists():
            return [UserMessage(files.read_text(self._folder.prompt) or ""), *self.fresh()]
        # `meridian gc` has replaced its stream.
        kept = (each for each in transcript.messages(self._project, self.spawn) if each.role in ("user", "assistant"))
        return [UserMessage(text) if role == "user" else Words(text, ends=True) for role, text in kept]

    def answer(self, allow: bool, *, always: bool = False) -> None:
        call, self.question = self.question, None
        if call:
            if always:
                self._allowed.add(call.name)
            with suppress(MeridianError):  # It was answered elsewhere first, or the turn has ended.
                attending.answer(self._project, self.spawn, call.id, allow)

    def stop(self) -> None:
        """Ask it to stop, without waiting. The session keeps all that was done, for the next turn."""
        self.is_stopping, self.question = True, None
        control.ask_to_stop(self._project, self.spawn)

    def path(self, name: str) -> Path:
        return Path(os.path.abspath(os.path.join(self.spawn.execution_cwd or self._project.root, name)))

    def preview(self, call: Call) -> Change | None:
        """What an edit that has not run yet would change."""
        path, old, new, content = (as_text(call.input.get(key)) for key in ("path", "old", "new", "content"))
        if call.name == "edit_file":
            return Change(path, old, new)
        if call.name != "write_file":
            return None
        with suppress(OSError, ValueError):
            target = self.path(path).resolve()
            if target.is_relative_to(self.path("")) and target.is_file() and files.size(target) < _LARGEST_PREVIEW:
                old = files.read_text(target) or ""
                return Change(path, secrets.mask(old, self._secrets), content)
        return Change(path, "", content)

    def _read(self, line: Json) -> Iterator[Event]:
        if line.get("type") == "delta":
            yield from self._stream(as_text(line.get("text")))
            return
        line = secrets.mask_json(line, self._secrets)
        kind, text, call_id = (as_text(line.get(key)) for key in ("type", "text", "id"))
        if kind in ("text", "result", "notice", "plan", "tool_call"):
            yield from self._end_reply()
        match kind:
            case "result" if self._has_plan or text == self._last_notice:
                pass  # It repeats the reports of the plan's parts, or the news of a compaction.
            case "text" | "result" if text.strip() not in self._last_reply:
                self._last_reply = text
                yield Words(text, ends=True)
            case "heard":
                self._last_reply, self._has_plan = "", False
                yield from (
                    UserMessage(as_text(e.get("text"))) for e in self._folder.turns.events() if e.get("id") == call_id
                )
            case "notice":
                self._last_notice = text
                yield Notice(text, as_number(line["fraction"]) if "fraction" in line else None)
            case "plan":
                self._has_plan = True
                yield Steps(as_objects(line.get("steps")))
            case "tool_call":
                self._last_reply = ""
                self._call_count += 1
                self._calls[call_id] = Call(
                    self._call_count, call_id, as_text(line.get("name")), as_object(line.get("input"))
                )
                yield self._calls[call_id]
            case "approval" if not self.is_stopping:
                self.question = Call(self._call_count, call_id, as_text(line.get("name")), as_object(line.get("input")))
            case "tool_result" if call := self._calls.pop(call_id, None):
                self.question = None
                diff = as_object(line.get("diff"))
                change = Change(*(as_text(diff.get(key)) for key in Change._fields)) if diff else None
                yield Outcome(call, text, bool(line.get("is_error")), change)
            case _:
                pass

    def _stream(self, piece: str) -> Iterator[Words]:
        """Pass on a piece of a reply. An unfinished word is held back: it may start a secret or an escape sequence."""
        self._reply += piece
        text = self._unfinished_word + piece
        whole = text.rstrip(_WORD_CHARACTERS).rstrip("\x1b")
        whole = text if len(text) - len(whole) > _LONGEST_WORD else whole
        self._unfinished_word = text[len(whole) :]
        if whole:
            yield Words(secrets.mask(whole, self._secrets))

    def _end_reply(self) -> Iterator[Words]:
        if self._reply:
            yield Words(secrets.mask(self._unfinished_word, self._secrets), ends=True)
            self._last_reply = secrets.mask(self._reply, self._secrets)
            self._reply = ""
            self._unfinished_word = ""

    def _settle_question(self) -> None:
        """Allow a tool that is allowed for good, and drop a question that was answered elsewhere."""
        if self.question and self.question.name in self._allowed:
            self.answer(True)
        if self.question and time.monotonic() - self._approvals_read_at > _APPROVAL_POLL_SECONDS:
            self._approvals_read_at = time.monotonic()
            if all(each["approval_id"] != self.question.id for each in attending.approvals(self._project, self.spawn)):
                self.question = None
