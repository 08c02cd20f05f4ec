"""Read and append spawn records. A read is the index's snapshot plus the journal's short tail, folded in memory.

These functions report what is stored. `meridian.spawn.reconcile` also notices a spawn whose supervisor has died.
"""

import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from meridian.errors import NotFound
from meridian.records import index
from meridian.records.spawn import FORMAT_VERSION, Spawn, apply, is_spawn_id
from meridian.shapes import Json
from meridian.store import files, locks
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import encode, one_line

_LONGEST_TAIL = 8192
_LOCK = "spawns.lock"
_PAGE = 2000
END = 1 << 62
_SHORTHANDS: dict[str, index.Where] = {
    "@latest": {},
    "@last-failed": {"status": ["failed"]},
    "@last-completed": {"status": ["succeeded"]},
}


class _View(NamedTuple):
    snapshot: sqlite3.Connection | None
    recent: dict[str, Spawn]

    def get(self, spawn_id: str) -> Spawn | None:
        return self.recent.get(spawn_id) or (self.snapshot and index.get(self.snapshot, spawn_id))


def journal(project: Project) -> Journal:
    return Journal(project.state / "spawns.jsonl")


def event(name: str, spawn_id: str, /, **values: object) -> Json:
    clean = {key: encode(value).decode() if isinstance(value, str) else value for key, value in values.items()}
    return {"v": FORMAT_VERSION, "event": name, "id": spawn_id, **clean}


def update(project: Project, spawn_id: str, **values: object) -> None:
    journal(project).append(event("update", spawn_id, **values))


def get(project: Project, spawn_id: str) -> Spawn | None:
    return get_many(project, [spawn_id]).get(spawn_id)


def get_many(project: Project, spawn_ids: Iterable[str]) -> dict[str, Spawn]:
    with _view(project) as view:
        return {each: spawn for each in spawn_ids if is_spawn_id(each) and (spawn := view.get(each))}


def select(project: Project, limit: int = END, before: int = END, **where: Sequence[object]) -> list[Spawn]:
    """Spawns numbered below `before`, newest first, whose fields each have one of the given values."""
    wanted = {name: [encode(v).decode() if isinstance(v, str) else v for v in values] for name, values in where.items()}
    with _view(project) as view:
        found = [
            spawn
            for spawn in view.recent.values()
            if spawn.number < before and all(getattr(spawn, name) in values for name, values in wanted.items())
        ]
        if view.snapshot:
            stored = index.select(view.snapshot, wanted, before, limit + len(view.recent))
            found += (spawn for spawn in stored if spawn.id not in view.recent)
    return sorted(found, key=lambda spawn: -spawn.number)[:limit]


def each(project: Project, **where: Sequence[object]) -> Iterator[Spawn]:
    """Like `select`, a page at a time, so that memory does not grow with the history."""
    before = END
    while page := select(project, _PAGE, before, **where):
        yield from page
        before = page[-1].number


def find(project: Project, reference: str) -> Spawn:
    """The spawn that a user means: `p3`, `@latest`, `@last-failed` or `@last-completed`."""
    if reference in _SHORTHANDS:
        spawn = next(iter(select(project, 1, END, **_SHORTHANDS[reference])), None)
    else:
        spawn = get(project, reference)
    if spawn:
        return spawn
    latest = [spawn.id for spawn in select(project, 3)]
    raise NotFound(
        f"no spawn '{one_line(reference, 40)}' in {project.root}",
        f"The latest are {', '.join(latest)}; {', '.join(_SHORTHANDS)} also work. See `meridian spawn list --all`."
        if latest
        else 'There are none yet. Start one with `meridian spawn -p "TASK"`.',
    )


def catch_up(project: Project, longest_tail: int = _LONGEST_TAIL // 4) -> None:
    """Bring the index up to date if it lags by more than this. A supervisor does so, to spare the readers."""
    log = journal(project)
    stored, size = index.Index(project.cache, log), files.size(log.path)
    with suppress(OSError, sqlite3.Error):
        if size > _LONGEST_TAIL and size - stored.covered() > longest_tail:
            project.cache.mkdir(exist_ok=True)
            with locks.locked(project.cache / _LOCK):
                if size - stored.covered() > longest_tail:
                    stored.catch_up()


@contextmanager
def _view(project: Project) -> Generator[_View, None, None]:
    log = journal(project)
    stored = index.Index(project.cache, log)
    with ExitStack() as stack:
        view, offset = _View(None, {}), 0
        if files.size(log.path) > _LONGEST_TAIL:
            # Where the cache cannot be written or even read, a longer tail gives the same answer.
            catch_up(project, _LONGEST_TAIL)
            with suppress(OSError, sqlite3.Error):
                stack.enter_context(locks.locked(project.cache / _LOCK, shared=True))
                if covered := stored.covered():
                    view, offset = _View(stack.enter_context(closing(stored.open())), {}), covered
        for entry in log.events(offset):
            if is_spawn_id(spawn_id := entry.get("id", "")) and (spawn := apply(view.get(spawn_id), entry)):
                view.recent[spawn_id] = spawn
        yield view
