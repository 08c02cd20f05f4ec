"""The folder of notes: add, merge, age and forget."""

import hashlib
import os
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian import notice
from meridian.config import settings
from meridian.config.sections.memory import Settings
from meridian.errors import MeridianError, UsageError, from_os_error, unknown
from meridian.search.memory import note, privacy
from meridian.search.memory.note import Kind, Note
from meridian.search.words import keywords
from meridian.store import files, journal, locks
from meridian.store.project import Project
from meridian.text import encode

_LONGEST = 8000
_MOST_EPISODES = 300
_MOST_SPAWNS = 20
_FILLERS = frozenset(["a", "an", "the", "please", "always", "note", "remember"])


class Added(NamedTuple):
    """The note as it was stored, and whether it renewed one that said the same."""

    note: Note
    merged: bool


def folder(project: Project) -> Path:
    return project.state / "memory"


def archive(project: Project) -> Path:
    return folder(project) / "archive"


def names(place: Path) -> list[str]:
    return [name for name in files.names(place) if name.lower().endswith(".md")]


def load(paths: Iterable[Path]) -> list[Note]:
    """Read notes, with a warning for each that does not load. A link is skipped: a cloned one could lead anywhere."""
    loaded: list[Note] = []
    for path in paths:
        try:
            if not path.is_symlink() and (each := note.read(path)).text:
                loaded.append(each._replace(archived=path.parent.name == "archive"))
        except (MeridianError, OSError) as error:
            problem = from_os_error(error) if isinstance(error, OSError) else error
            notice.warn(f"a note was left out: {problem.cause}. {problem.next_step}")
    return loaded


def current(project: Project) -> list[Note]:
    """The notes outside the archive, oldest first. One that is due to move there already counts as archived."""
    config = settings.read(project, Settings)
    found = _by_age(load(folder(project) / name for name in names(folder(project))))
    episodes = [each for each in found if each.kind == "episodic"]
    surplus = {each.path for each in episodes[:-_MOST_EPISODES]}
    return [each._replace(archived=each.path in surplus or _is_old(each, config)) for each in found]


def every(project: Project) -> list[Note]:
    return _by_age([*load(archive(project) / name for name in names(archive(project))), *current(project)])


def add(project: Project, text: str, kind: Kind = "semantic", spawn_id: str | None = None) -> Added:
    """Keep a note; or, if one says the same, renew that one. Notes that have aged move to the archive."""
    text = _checked(text)
    canonical = _canonical(text)
    name = _file_name(canonical)
    with _locked_for_change(project):
        present = current(project)
        candidates = [*present, *load([archive(project) / name])]
        same = next((each for each in candidates if _canonical(each.text) == canonical), None)
        kept = same or Note(_unused_path(project, name), kind, text, spawns=(), updated=None, others={})
        spawns = tuple(dict.fromkeys(filter(None, [*kept.spawns, spawn_id])))
        # Keep the first author and the latest ones.
        kept = kept._replace(spawns=spawns[:1] + spawns[1:][-_MOST_SPAWNS:], archived=False)
        if same and same.path.parent == archive(project):
            kept = kept._replace(path=_move(same.path, folder(project)))
        # A note that a person left without a date never ages, and stays so.
        if not same or same.updated:
            kept = kept._replace(updated=journal.now())
        note.write(kept)
        for each in present:
            if each.archived and each.path != kept.path:
                _move(each.path, archive(project))
    return Added(kept, merged=same is not None)


def forget(project: Project, note_ids: Iterable[str]) -> list[str]:
    """Delete these notes, archived or not; none of them if one is unknown."""
    paths = [place / name for place in (folder(project), archive(project)) for name in names(place)]
    known = {path.stem for path in paths}
    wanted = list(dict.fromkeys(each if each in known else Path(each).stem for each in note_ids))
    for note_id in wanted:
        if note_id not in known:
            raise unknown("note", note_id, known, "See `meridian memory list --all`.")
    with _locked_for_change(project):
        for path in paths:
            if path.stem in wanted:
                path.unlink(missing_ok=True)
    return wanted


def _checked(text: str) -> str:
    if len(text) > _LONGEST:
        raise UsageError(f"a note holds {_LONGEST:,} characters, not {len(text):,}", "Keep one fact or method in each.")
    if not (clean := privacy.filtered(text).strip()):
        raise UsageError("the note is empty", 'Give its text: meridian memory add "TEXT"')
    return clean


def _canonical(text: str) -> str:
    """The form in which duplicates are equal. Order, numbers and flags count: notes that differ in one may disagree."""
    bare = (word.strip("\"'`*()").rstrip(".,;:!\"'`*)") for word in text.split())
    return " ".join(word if word.startswith("-") else word.lower() for word in bare if word.lower() not in _FILLERS)


def _file_name(canonical: str) -> str:
    """A note's first three keywords and a short hash of all of it."""
    start = [word[:15] for word in keywords(canonical)[:3]]
    digest = hashlib.sha256(encode(canonical)).hexdigest()[:6]
    return "-".join([*start, digest]) + ".md"


def _by_age(found: list[Note]) -> list[Note]:
    return sorted(found, key=lambda each: (each.updated or "", each.id))


def _is_old(each: Note, config: Settings) -> bool:
    days = config.episode_days if each.kind == "episodic" else config.note_days
    oldest_kept = time.strftime("%Y-%m-%d", time.gmtime(max(0, time.time() - days * 86400)))
    return each.updated is not None and each.updated < oldest_kept


def _unused_path(project: Project, name: str) -> Path:
    """A free path for a new note. The name may be taken by a note that has been edited since it was named."""
    while any(os.path.lexists(place / name) for place in (folder(project), archive(project))):
        name = f"{name.removesuffix('.md')}-2.md"
    return folder(project) / name


def _move(path: Path, place: Path) -> Path:
    place.mkdir(exist_ok=True)
    target = place / path.name
    while os.path.lexists(target):
        target = target.with_stem(f"{target.stem}-2")
    return path.rename(target)


@contextmanager
def _locked_for_change(project: Project) -> Generator[None, None, None]:
    project.prepare()
    with locks.locked(project.state / "memory.flock"):
        # A `.gitignore` left by the earlier program meridian-channel would ignore the notes, so add an exception.
        rules = files.read_text(project.state / ".gitignore") or ""
        if "*" in rules.split() and "memory" not in rules and not folder(project).exists():
            files.replace(project.state / ".gitignore", f"{rules.rstrip()}\n!/memory/\n!/memory/**\n")
        folder(project).mkdir(exist_ok=True)
        yield
