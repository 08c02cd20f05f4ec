"""A turn is one run of a harness. All of a spawn's turns write to the same two files, each from its own offset."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.harness import base
from meridian.harness.events import Event
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_number, as_text, parse_object


class Turn(NamedTuple):
    number: int
    adapter: str
    model: str = ""
    output: int = 0
    stderr: int = 0
    started: str = ""
    resumed: bool = False
    prompt: str = ""
    """Empty for the first, whose prompt is `prompt.md`."""

    def exit_file(self, folder: Folder) -> Path:
        return folder.path / f"exit-{self.number}"


def read(folder: Folder, spawn: Spawn) -> list[Turn]:
    if not spawn.mark:
        # meridian-channel ran one turn, and ran OpenCode without JSON output.
        return [Turn(1, spawn.harness if spawn.harness in ("claude", "codex") else "text")]
    return [_turn(line) for line in folder.turns.events() if line.get("event") == "turn"]


def _turn(line: Json) -> Turn:
    adapter = as_text(line.get("adapter"))
    number, output, stderr = (int(as_number(line.get(key))) for key in ("number", "output", "stderr"))
    model, started, prompt = (as_text(line.get(key)) for key in ("model", "started", "prompt"))
    known = adapter if adapter in base.ADAPTERS else "text"
    return Turn(number, known, model, output, stderr, started, bool(line.get("resumed")), prompt)


class Tail:
    """Reads the lines that a growing file has gained."""

    def __init__(self, path: Path, offset: int = 0, end: int | None = None) -> None:
        self.path, self.offset, self._end = path, offset, end
        self._size = offset

    def grew(self) -> bool:
        before = self._size
        try:
            self._size = os.stat(self.path).st_size
        except FileNotFoundError:
            return False
        return self._size != before

    def lines(self, *, final: bool = False) -> Iterator[bytes]:
        """Whole lines only, unless `final` says that the writer is gone."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self.offset)
                while line := file.readline(-1 if self._end is None else max(0, self._end - self.offset)):
                    if not (final or line.endswith(b"\n")):
                        return
                    self.offset += len(line)
                    yield line
        except FileNotFoundError:
            return

    def text(self) -> str:
        return b"".join(self.lines(final=True)).decode("utf-8", "replace")

    def events(self, harness: base.Harness, *, final: bool = False) -> Iterator[Event]:
        for line in self.lines(final=final):
            # Stray bytes from another writer may stand before an event.
            if (start := line.find(b"{")) >= 0 and (event := parse_object(line[start:])):
                yield from harness.parse(event)


def output_of(folder: Folder, turns: list[Turn], index: int) -> Tail:
    return Tail(folder.output, turns[index].output, turns[index + 1].output if index + 1 < len(turns) else None)
