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
        self._opening_tag, self._closing_tag = tags
        self.aborted = False
        self._on_text = on_text
        self._text_parts: list[str] = []
        self._thinking_parts: list[str] = []
        self._pending = ""
        """Text that is held back because it may be the start of a tag."""
        self._awaited_tag = self._opening_tag
        """The opening tag at the start, the closing tag during the thinking, and empty once plain text has begun."""

    def think(self, piece: str) -> None:
        """Add a piece of thinking."""
        self._emit(piece, thinking=True)

    def add_call_text(self, piece: str) -> None:
        """Pass a piece of a tool call to the listener, to show that the model is alive while it writes a long file."""
        if piece and self._on_text and not self.aborted:
            self.aborted = bool(self._on_text(piece, True))

    def write(self, piece: str) -> None:
        """Add a piece of text, which may hold thinking between tags."""
        self._pending += piece
        # Only a tag at the very start counts: later on it is likelier to be part of some code.
        if self._awaited_tag == self._opening_tag:
            start = self._pending.lstrip()
            if start.startswith(self._opening_tag):
                self._pending, self._awaited_tag = start.removeprefix(self._opening_tag), self._closing_tag
            elif not self._opening_tag.startswith(start):
                self._awaited_tag = ""
        if self._awaited_tag == self._closing_tag:
            self._read_thinking()
        if not self._awaited_tag:
            self._flush()

    def reply(self, finish: Finish, usage: Usage, calls: tuple[ToolCall, ...] = (), echo: Json | None = None) -> Reply:
        """The finished reply."""
        if self.aborted:
            finish, calls = "aborted", ()
        elif calls and finish == "stop":
            finish = "tool_calls"
        self._flush()
        return Reply(self.text, self.thinking.strip(), calls, usage, finish, echo)

    @property
    def text(self) -> str:
        return "".join(self._text_parts)

    @property
    def thinking(self) -> str:
        return "".join(self._thinking_parts)

    def _read_thinking(self) -> None:
        thought, closed, rest = self._pending.partition(self._closing_tag)
        if closed:
            self._awaited_tag = ""
        else:
            # Hold back an ending that may be the first characters of the closing tag.
            partial = max(size for size in range(len(self._closing_tag)) if thought.endswith(self._closing_tag[:size]))
            thought, rest = thought[: len(thought) - partial], thought[len(thought) - partial :]
        self._pending = rest
        self.think(thought)

    def _flush(self) -> None:
        piece, self._pending = self._pending, ""
        thinking = self._awaited_tag == self._closing_tag
        follows_thinking = not thinking and self._thinking_parts and not self._text_parts
        self._emit(piece.lstrip("\n") if follows_thinking else piece, thinking=thinking)

    def _emit(self, piece: str, *, thinking: bool) -> None:
        if piece and not self.aborted:
            parts = self._thinking_parts if thinking else self._text_parts
            parts.append(piece)
            self.aborted = bool(self._on_text and self._on_text(piece, thinking))
