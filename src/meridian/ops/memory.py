"""Keep and find notes that outlast a spawn."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.spawn import is_spawn_id
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import cut_middle, one_line

if TYPE_CHECKING:
    from meridian.search.memory.note import Note

_Kind = Literal["semantic", "procedural", "episodic"]
_Only = Annotated[_Kind | None, Arg("Only notes of this kind", "--kind --type")]


class MemoryNote(TypedDict):
    """`spawns` are all that the note came from, and `spawn_id` is the first of them."""

    id: str
    kind: _Kind
    text: str
    spawn_id: str | None
    spawns: list[str]
    updated: str | None
    archived: bool
    path: str


class AddedNote(MemoryNote):
    merged: bool


class FoundNote(MemoryNote):
    score: float


class FoundNotes(TypedDict):
    results: list[FoundNote]


class NoteList(TypedDict):
    notes: list[MemoryNote]
    total_count: int


class ForgottenNotes(TypedDict):
    forgotten: list[str]


def _describe(note: "Note") -> MemoryNote:
    return {
        "id": note.id,
        "kind": note.kind,
        "text": note.text,
        "spawn_id": next(iter(note.spawns), None),
        "spawns": list(note.spawns),
        "updated": note.updated,
        "archived": note.archived,
        "path": str(note.path),
    }


def _label(note: MemoryNote) -> str:
    remarks: list[str] = [note["kind"]]
    if note["spawn_id"]:
        remarks.append(note["spawn_id"])
    if note["archived"]:
        remarks.append("archived")
    return f"{note['id']} ({', '.join(remarks)})"


def _added_text(result: AddedNote) -> str:
    return f"{'Merged into' if result['merged'] else 'Added'} {result['id']}"


@operation("memory add", text=_added_text, tool="memory_add")
def add(
    project: Project,
    text: Annotated[str, Arg("What later agents should know; - reads stdin", positional=True, stdin=True)],
    kind: Annotated[_Kind, Arg("A fact, a way to do something, or an event", "--kind --type")] = "semantic",
    spawn_id: Annotated[str | None, Arg("The spawn that it came from; by default the caller", "--spawn")] = None,
) -> AddedNote:
    """Keep a note for later agents. Secrets and e-mail addresses are filtered out, and a duplicate is merged."""
    from meridian.search.memory import notes

    source = history.find(project, spawn_id).id if spawn_id else os.environ.get("MERIDIAN_SPAWN_ID")
    added = notes.add(project, text, kind, source if is_spawn_id(source) else None)
    return {**_describe(added.note), "merged": added.merged}


def _found_text(result: FoundNotes) -> str:
    shown = (f"{_label(each)}\n{cut_middle(each['text'], 2000)}" for each in result["results"])
    return "\n\n".join(shown) or "No note matches."


@operation("memory search", text=_found_text, tool="memory_search")
def search(
    project: Project,
    query: Annotated[str, Arg("Any words, or a question", positional=True)],
    kind: _Only = None,
    limit: Annotated[int, Arg("How many notes to show", low=1)] = 5,
) -> FoundNotes:
    """Find notes by their words and their meaning, best first. The archive is searched too."""
    from meridian.search.memory import recall

    found = recall.search(project, query, limit, kind, download=True)
    return {"results": [{**_describe(each.note), "score": round(each.score, 3)} for each in found]}


def _list_text(result: NoteList) -> str:
    lines = [f"{_label(each)}  {one_line(each['text'], 100)}" for each in result["notes"]]
    if (more := result["total_count"] - len(lines)) > 0:
        lines.append(f"({more} more; raise --limit)")
    return "\n".join(lines) or 'No notes. Add one with `meridian memory add "TEXT"`.'


@operation("memory list", text=_list_text)
def list_notes(
    project: Project,
    kind: _Only = None,
    archived: Annotated[bool, Arg("Include the archive", "--all --archived")] = False,
    limit: Annotated[int, Arg("How many notes to show", low=1)] = 50,
) -> NoteList:
    """List notes, newest first."""
    from meridian.search.memory import notes

    found = notes.every(project) if archived else [each for each in notes.current(project) if not each.archived]
    chosen = [each for each in reversed(found) if kind in (None, each.kind)]
    return {"notes": [_describe(each) for each in chosen[:limit]], "total_count": len(chosen)}


@operation("memory forget", text=lambda result: f"Forgot {', '.join(result['forgotten'])}", tool="memory_forget")
def forget(project: Project, ids: Annotated[Sequence[str], Arg("The notes' ids", positional=True)]) -> ForgottenNotes:
    """Delete notes, archived or not."""
    from meridian.search.memory import notes

    return {"forgotten": notes.forget(project, ids)}
