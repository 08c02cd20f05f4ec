"""A reply while it streams in."""

import os

from meridian.llm.types import Finish, OnText, Reply, ToolCall, Usage
from meridian.shapes import Json

THINKING_TAGS = ("<think>", "</think>")


def new_call_id() -> str:
    # Nine letters and digits is the only form that Mistral's templates accept.
    return os.urandom(5).hex()[:9]


class Draft:
    """Collects text and thinking, also where a server leaves the thinking in the text between tags."""

    def __init__(self, on_text: OnText | None, tags: tuple[str, str] = THINKING_TAGS) -> None:
        self._open, self._close = tags
        self.aborted = False
        self._on_text = on_text
        self._parts: dict[bool, list[str]] = {False: [], True: []}
        self._held = ""
        self._awaited = self._open

    def think(self, piece: str) -> None:
        self._emit(piece, thinking=True)

    def pass_on(self, piece: str) -> None:
        """Part of a tool call. It shows that the model is alive, which matters while it writes a long file."""
        if piece and self._on_text and not self.aborted:
            self.aborted = bool(self._on_text(piece, True))

    def write(self, piece: str) -> None:
        self._held += piece
        # Only a tag at the very start counts: later on it is likelier to be part of some code.
        if self._awaited == self._open:
            start = self._held.lstrip()
            if start.startswith(self._open):
                self._held, self._awaited = start.removeprefix(self._open), self._close
            elif not self._open.startswith(start):
                self._awaited = ""
        if self._awaited == self._close:
            self._read_thinking()
        if not self._awaited:
            self._flush()

    def reply(self, finish: Finish, usage: Usage, calls: tuple[ToolCall, ...] = (), echo: Json | None = None) -> Reply:
        if self.aborted:
            finish, calls = "aborted", ()
        elif calls and finish == "stop":
            finish = "tool_calls"
        self._flush()
        return Reply(self.text, self.thinking.strip(), calls, usage, finish, echo)

    @property
    def text(self) -> str:
        return "".join(self._parts[False])

    @property
    def thinking(self) -> str:
        return "".join(self._parts[True])

    def _read_thinking(self) -> None:
        thought, closed, rest = self._held.partition(self._close)
        if closed:
            self._awaited = ""
        else:
            partial = max(size for size in range(len(self._close)) if thought.endswith(self._close[:size]))
            thought, rest = thought[: len(thought) - partial], thought[len(thought) - partial :]
        self._held = rest
        self.think(thought)

    def _flush(self) -> None:
        piece, self._held = self._held, ""
        thinking = self._awaited == self._close
        follows_thinking = not thinking and self._parts[True] and not self._parts[False]
        self._emit(piece.lstrip("\n") if follows_thinking else piece, thinking=thinking)

    def _emit(self, piece: str, *, thinking: bool) -> None:
        if piece and not self.aborted:
            self._parts[thinking].append(piece)
            self.aborted = bool(self._on_text and self._on_text(piece, thinking))
