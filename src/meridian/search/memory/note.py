"""One note: a markdown file, whose front matter is optional."""

import json
import re
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

from meridian.catalog import frontmatter
from meridian.errors import suggest
from meridian.search.memory import privacy
from meridian.shapes import Json
from meridian.store import files
from meridian.text import one_line

Kind = Literal["semantic", "procedural", "episodic"]
_OWN_KEYS = ("kind", "spawns", "spawn", "updated")


class Note(NamedTuple):
    """A fact (`semantic`), a method (`procedural`) or the story of one spawn (`episodic`)."""

    path: Path
    kind: Kind
    text: str
    spawns: tuple[str, ...]
    """Those that wrote it, or wrote it again."""
    updated: str | None
    """A time in the journal's form, or just a date. A note without one never ages."""
    others: Json
    """Keys that a person added."""
    archived: bool = False

    @property
    def id(self) -> str:
        return self.path.stem


def read(path: Path) -> Note:
    document = frontmatter.parse(files.read_user_text(path) or "", path)
    kind = document.text("kind").lower() or "semantic"
    if kind not in get_args(Kind):
        raise document.error("kind", f"there is no kind of note called '{kind}'", suggest(kind, get_args(Kind)))
    listed = [entry.value for key, entry in document.entries.items() if key in ("spawns", "spawn")]
    spawns = tuple(dict.fromkeys(re.findall(r"\bp[1-9][0-9]*", str(listed).lower())))
    others = {entry.key: entry.value for key, entry in document.entries.items() if key not in _OWN_KEYS}
    return Note(path, cast(Kind, kind), privacy.filtered(document.body), spawns, _updated(document), others)


def _updated(document: frontmatter.Document) -> str | None:
    if not (typed := document.text("updated")):
        return None
    try:
        if len(typed) <= 10:
            return date.fromisoformat(typed).isoformat()
        moment = datetime.fromisoformat(typed.upper().removesuffix("UTC").strip())
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(timespec="seconds")[:19] + "Z"
    except (ValueError, OverflowError):
        cause = f"'{one_line(typed, 40)}' is not a date"
        raise document.error("updated", cause, "Write it as 2026-03-01, or remove it.") from None


def write(note: Note) -> None:
    keys = [f"kind: {note.kind}", f"spawns: [{', '.join(note.spawns)}]"]
    if note.updated:
        keys.append(f"updated: {note.updated}")
    keys += (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in note.others.items())
    files.replace(note.path, "\n".join(["---", *keys, "---", "", note.text, ""]))
