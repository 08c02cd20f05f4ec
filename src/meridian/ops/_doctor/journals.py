"""Name the damage in journals, and mend it."""

import json
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, get_args

from meridian.mission.record import EventKind
from meridian.ops._doctor.finding import Finding
from meridian.records import history, sessions
from meridian.store import files
from meridian.store.journal import Journal, Line, now
from meridian.store.project import Project
from meridian.text import one_line, some

_MOST_NAMED = 5


class Survey(NamedTuple):
    """What one reading of a journal found."""

    events: int
    starts: int
    damaged: dict[int, list[Line]]
    """The damaged lines by their offsets, each with one item for each event that it still holds."""
    damage: list[str]
    """A description of each damaged line."""
    unknown: dict[str, int]
    """The first line of each kind of event that this version does not know."""


def every(project: Project) -> dict[Journal, tuple[str, ...]]:
    """Each journal, with its kinds of event."""
    missions = (Journal(path) for path in sorted(project.state.glob("missions/*/events.jsonl")))
    return {
        history.journal(project): ("start", "update", "finalize"),
        sessions.journal(project): ("start", "update", "stop"),
        **dict.fromkeys(missions, get_args(EventKind)),
    }


def survey(journal: Journal, kinds: tuple[str, ...]) -> Survey:
    events = starts = offset = 0
    found = Survey(0, 0, {}, [], {})
    for number, (end, group) in enumerate(groupby(journal.lines(), lambda line: line.end), 1):
        held = list(group)
        if held[0].damaged:
            found.damaged[offset] = held
            found.damage.append(f"line {number} {_describe(journal.path, offset, held[0])}")
        for event in filter(None, (line.event for line in held)):
            if (kind := event.get("event")) not in kinds:
                found.unknown.setdefault(one_line(str(kind), 40), number)
            events += 1
            if kind == "start":
                starts += 1
        offset = end
    return found._replace(events=events, starts=starts)


def _describe(path: Path, offset: int, line: Line) -> str:
    with open(path, "rb") as file:
        raw = os.pread(file.fileno(), min(line.end - offset, 1 << 20), offset)
    if b"\0" in raw:
        return "has a run of NUL bytes"
    if line.event:
        return "has stray bytes beside its event"
    return "is torn" if raw.startswith(b"{") else "is not an event"


def examine(project: Project, journal: Journal, found: Survey, *, repair: bool) -> Iterator[Finding]:
    name = journal.path.relative_to(project.state)
    damage = some(found.damage, _MOST_NAMED)
    if found.damaged and repair:
        yield Finding("repaired", f"{name}: {damage}; the original is kept as {_mend(project, journal)}")
    elif found.damaged:
        fix = "Every whole event is still read. `meridian doctor --repair` clears the damage, and keeps the original."
        yield Finding("warning", f"{name} is damaged: {damage}", fix)
    if found.unknown:
        kinds = some([f"'{kind}' (line {number})" for kind, number in found.unknown.items()], _MOST_NAMED)
        fix = "They are kept and skipped. If a newer Meridian wrote them, upgrade."
        yield Finding("warning", f"{name} has events of an unknown kind: {kinds}", fix)
    if found.events and not (found.damaged or found.unknown) and len(name.parts) == 1:
        yield Finding("ok", f"{name}: {found.events} events")


def _mend(project: Project, journal: Journal) -> Path:
    """Blank the damage in a copy that then takes the journal's place, and return where the original is kept.

    Every line keeps its offset and its events, so whatever an index or a cursor has read so far stays true.
    """
    name = "-".join(journal.path.relative_to(project.state).parts)
    original = project.state / "damaged" / f"{name}.{now().replace(':', '')}.{os.urandom(2).hex()}"
    original.parent.mkdir(exist_ok=True)
    with journal.lock():
        damaged = survey(journal, ()).damaged
        content = bytearray(journal.path.read_bytes())
        files.replace(original, bytes(content), 0o600)
        for offset, held in damaged.items():
            end = held[0].end
            content[offset:end] = _cleared(held, end - offset) or content[offset:end]
        files.replace(journal.path.resolve(), bytes(content), os.stat(journal.path).st_mode & 0o777)
    return original


def _cleared(held: list[Line], length: int) -> bytes | None:
    """The line's whole events, one a line, padded to the same length. None if that would not fit."""
    events = (json.dumps(line.event, separators=(",", ":"), ensure_ascii=False) for line in held if line.event)
    data = "\n".join(events).encode("utf-8", "backslashreplace")
    return data.ljust(length - 1) + b"\n" if len(data) < length else None
