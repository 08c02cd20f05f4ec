"""An append-only file of JSON objects, one a line."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import Json, parse_object
from meridian.store import locks

# How often `_salvage` may fail to parse an object. Each failure can cost a pass over the whole line.
_MOST_FAILURES = 200


class Line(NamedTuple):
    """One event of a journal, and the line that it is on."""

    event: Json
    """Empty if the line holds no whole event."""
    end: int
    """The offset at which the next line starts."""
    complete: bool
    """False for a last line that has no newline, and so may still grow."""
    damaged: bool


class Journal(NamedTuple):
    """A journal's file. Writers take its lock, and readers need none."""

    path: Path

    def lock(self) -> AbstractContextManager[None]:
        return locks.locked(self.path.with_name(self.path.name + ".flock"))

    def append(self, event: Json) -> None:
        with self.lock():
            self.append_locked(event)

    def append_locked(self, event: Json) -> None:
        """Append durably, or leave the file as it was. The caller holds the lock."""
        present = {key: value for key, value in sorted(event.items()) if value is not None}
        line = json.dumps(present, separators=(",", ":")).encode() + b"\n"
        # Through a link, an agent in a sandbox could have its own text appended to a file outside it.
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666)
        size = os.fstat(descriptor).st_size
        try:
            # After a crash the file may end in half a line, which must not swallow this one.
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line
            while line:
                line = line[os.write(descriptor, line) :]
            os.fsync(descriptor)
        except OSError as error:
            os.ftruncate(descriptor, size)
            error.filename = str(self.path)
            raise
        finally:
            os.close(descriptor)

    def lines(self, offset: int = 0) -> Iterator[Line]:
        """Every line from `offset` on, once for each event that it holds. Needs no lock and no write access."""
        try:
            with open(self.path, "rb") as file:
                file.seek(offset)
                for raw in file:
                    offset += len(raw)
                    complete = raw.endswith(b"\n")
                    if event := parse_object(raw):
                        yield Line(event, offset, complete, damaged=False)
                        continue
                    salvaged: list[Json] = list(_salvage(raw)) or [{}]
                    for event in salvaged:
                        yield Line(event, offset, complete, damaged=not raw.isspace())
        except FileNotFoundError:
            return

    def events(self, offset: int = 0) -> Iterator[Json]:
        return (line.event for line in self.lines(offset) if line.event)


def events_on(line: bytes) -> list[Json]:
    """The whole events on one line, which may be damaged."""
    return [event] if (event := parse_object(line)) else list(_salvage(line))


def _salvage(raw: bytes) -> Iterator[Json]:
    """The whole events on a damaged line: one that also holds half an event, a BOM, NULs or a second event."""
    text = raw.decode("utf-8", "replace")
    decoder = json.JSONDecoder()
    end = failures = 0
    while failures < _MOST_FAILURES and (start := text.find('{"', end)) >= 0:
        try:
            event, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end, failures = start + 1, failures + 1
            continue
        if "event" in event:
            yield event


def now() -> str:
    """The present time in UTC, as journals write it."""
    return timestamp(time.time())


def timestamp(moment: float) -> str:
    """A time in seconds since the epoch, as journals write it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
