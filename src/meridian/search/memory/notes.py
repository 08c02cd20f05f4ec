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
    note: Note
    merged: bool


def folder(project: Project) -> Path:
    return project.state / "memory"


def archive(project: Project) -> Path:
    return folder(project) / "archive"


def names(place: Path) -> list[str]:
    return [name for name in files.names(place) if name.lower().endswith(".md")]


def load(paths: Iterable[Path]) -> list[Note]:
    """The notes that load. One that does not is named, and a link is not followed: a cloned one could lead anywhere."""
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
    chosen = settings.read(project, Settings)
    found = _by_age(load(folder(project) / name for name in names(folder(project))))
    surplus = {each.path for each in [each for each in found if each.kind == "episodic"][:-_MOST_EPISODES]}
    return [each._replace(archived=each.path in surplus or _is_old(each, chosen)) for each in found]


def every(project: Project) -> list[Note]:
    return _by_age([*load(archive(project) / name for name in names(archive(project))), *current(project)])


def add(project: Project, text: str, kind: Kind = "semantic", spawn_id: str | None = None) -> Added:
    """Keep a note; or, if one says the same, renew that one. Notes that have aged move to the archive."""
    text = _checked(text)
    gist = _gist(text)
    name = "-".join([*(word[:15] for word in keywords(gist)[:3]), hashlib.sha256(encode(gist)).hexdigest()[:6]]) + ".md"
    with _changing(project):
        present = current(project)
        same = next((each for each in [*present, *load([archive(project) / name])] if _gist(each.text) == gist), None)
        kept = same or Note(_unused(project, name), kind, text, (), None, {})
        spawns = tuple(dict.fromkeys(filter(None, [*kept.spawns, spawn_id])))
        kept = kept._replace(spawns=spawns[:1] + spawns[1:][-_MOST_SPAWNS:], archived=False)
        if same and same.path.parent == archive(project):
            kept = kept._replace(path=_move(same.path, folder(project)))
        note.write(kept := kept._replace(updated=journal.now() if not same or same.updated else None))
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
    with _changing(project):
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


def _gist(text: str) -> str:
    """What duplicates share. Order, numbers and flags all count: notes that differ in one may disagree."""
    bare = (word.strip("\"'`*()").rstrip(".,;:!\"'`*)") for word in text.split())
    return " ".join(word if word.startswith("-") else word.lower() for word in bare if word.lower() not in _FILLERS)


def _by_age(found: list[Note]) -> list[Note]:
    return sorted(found, key=lambda each: (each.updated or "", each.id))


def _is_old(each: Note, chosen: Settings) -> bool:
    days = chosen.episode_days if each.kind == "episodic" else chosen.note_days
    oldest_kept = time.strftime("%Y-%m-%d", time.gmtime(max(0, time.time() - days * 86400)))
    return each.updated is not None and each.updated < oldest_kept


def _unused(project: Project, name: str) -> Path:
    """A note that has been edited keeps its name, though no longer the text that the name came from."""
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
def _changing(project: Project) -> Generator[None, None, None]:
    project.prepare()
    with locks.locked(project.state / "memory.flock"):
        # meridian-channel's rules ignore every folder that they do not name.
        rules = files.read_text(project.state / ".gitignore") or ""
        if "*" in rules.split() and "memory" not in rules and not folder(project).exists():
            files.replace(project.state / ".gitignore", f"{rules.rstrip()}\n!/memory/\n!/memory/**\n")
        folder(project).mkdir(exist_ok=True)
        yield
