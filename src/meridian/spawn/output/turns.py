"""A turn is one run of a harness. All of a spawn's turns write to the same two files, each from its own offset."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.harness import base
from meridian.harness.assembly import Assembler
from meridian.harness.events import Event
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_number, as_text, parse_object
from meridian.store import files

LONGEST_LINE = 64 << 20
"""A longer line stays in the file, and is not read as an event."""
LONGEST_REPORT = 16 << 20


class Turn(NamedTuple):
    number: int
    adapter: str
    """The module in `meridian.harness` that reads its output."""
    model: str = ""
    output: int = 0
    """The offset at which its stdout starts in `output.jsonl`."""
    stderr: int = 0
    """The offset at which its stderr starts in `stderr.log`."""
    started: str = ""
    resumed: bool = False
    prompt: str = ""
    """Empty for the first, whose prompt is `prompt.md`."""
    session: str = ""
    """The session that the harness was told to use, if it is one that must be told."""

    def exit_file(self, folder: Folder) -> Path:
        return folder.path / f"exit-{self.number}"


def read(folder: Folder, spawn: Spawn) -> list[Turn]:
    if not spawn.process_tag:
        # meridian-channel ran one turn, and ran OpenCode without JSON output.
        return [Turn(1, spawn.harness if spawn.harness in ("claude", "codex") else "text")]
    return [_turn(line) for line in folder.turns.events() if line.get("event") == "turn"]


def _turn(line: Json) -> Turn:
    adapter = as_text(line.get("adapter"))
    number, output, stderr = (int(as_number(line.get(key))) for key in ("number", "output", "stderr"))
    model, started, prompt, session = (as_text(line.get(key)) for key in ("model", "started", "prompt", "session"))
    known = adapter if adapter in base.ADAPTERS else "text"
    return Turn(number, known, model, output, stderr, started, bool(line.get("resumed")), prompt, session)


class Tail:
    """Reads the lines that a growing file has gained."""

    def __init__(self, path: Path, offset: int = 0, end: int | None = None) -> None:
        self.path, self.offset, self._end = path, offset, end
        self._size = offset
        self._in_long_line = False
        self._assembler = Assembler()

    def grew(self) -> bool:
        """Whether there is anything new since the last call."""
        before, self._size = self._size, files.size(self.path)
        return self._size != before

    def skip_to_last(self, size: int) -> int:
        """Pass over all but so many bytes. Returns how many were passed over."""
        before, self.offset = self.offset, max(self.offset, self._limit() - size)
        return self.offset - before

    def lines(self, *, final: bool = False, most: float = math.inf) -> Iterator[bytes]:
        """Whole lines only, unless `final` says that the writer is gone.

        It stops where the file ended when it began, or after about `most` bytes, so that no writer can keep it here.
        """
        start, end = self.offset, self._limit()
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(start)
            while line := file.readline(max(0, min(LONGEST_LINE, end - self.offset))):
                is_whole = line.endswith(b"\n")
                is_too_long = self._in_long_line or (len(line) == LONGEST_LINE and not is_whole)
                if not (is_whole or final or is_too_long):
                    return
                self.offset += len(line)
                self._in_long_line = is_too_long and not is_whole
                if not is_too_long:
                    yield line
                if self.offset - start >= most:
                    self._size = self.offset
                    return

    def text(self) -> str:
        """The rest of the file, or its end if that is longer than a report may be."""
        skipped = self.skip_to_last(LONGEST_REPORT)
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(self.offset)
            data = file.read(max(0, self._limit() - self.offset))
            self.offset += len(data)
            text = data.decode("utf-8", "replace")
            return f"[{skipped} earlier bytes are in {self.path}]\n{text}" if skipped else text
        return ""

    def events(self, harness: base.Harness, *, final: bool = False, most: float = math.inf) -> Iterator[Event]:
        for line in self.lines(final=final, most=most):
            # Stray bytes from another writer may stand before an event.
            if (start := line.find(b"{")) >= 0 and (event := parse_object(line[start:])):
                for parsed in harness.parse(event):
                    yield from self._assembler.take(parsed)
        if final:
            yield from self._assembler.flush()

    def _limit(self) -> int:
        return files.size(self.path) if self._end is None else self._end


def output_of(folder: Folder, turns: list[Turn], index: int) -> Tail:
    """The stdout of one turn."""
    end = turns[index + 1].output if index + 1 < len(turns) else None
    return Tail(folder.output, turns[index].output, end)
