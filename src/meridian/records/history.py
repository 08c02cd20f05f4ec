"""Read and append spawn records.

A read takes the index as a snapshot, and applies in memory the journal's tail: the events that the index lacks. These
functions report what is stored. `spawn.running.reconcile` also notices a spawn whose supervisor has died.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from meridian.errors import NotFound
from meridian.records import index
from meridian.records.spawn import Spawn, apply, is_spawn_id
from meridian.records.version import FORMAT_VERSION
from meridian.shapes import Json
from meridian.store import cache, covered, files, sqlite
from meridian.store.journal import Journal
from meridian.store.project import Project
from meridian.text import encode, one_line

T = TypeVar("T")
_LONGEST_TAIL = 8192
_FIRST_PAGE, _PAGE = 128, 2000
END = 1 << 62
"""As a limit or as a spawn's number: no limit."""
_SHORTHANDS: dict[str, index.Where] = {
    "@latest": {},
    "@last-failed": {"status": ["failed"]},
    "@last-completed": {"status": ["succeeded"]},
}


class Total(NamedTuple):
    spawns: int
    cost: float
    unpriced: int


class _View(NamedTuple):
    """The index, and the spawns that have changed since it was written."""

    snapshot: sqlite.Connection | None
    recent: dict[str, Spawn]

    def get(self, spawn_id: str) -> Spawn | None:
        if spawn_id in self.recent:
            return self.recent[spawn_id]
        return index.get(self.snapshot, spawn_id) if self.snapshot else None


def journal(project: Project) -> Journal:
    return Journal(project.state / "spawns.jsonl")


def event(name: str, spawn_id: str, /, **values: object) -> Json:
    clean = {key: _storable(value) for key, value in values.items()}
    return {"v": FORMAT_VERSION, "event": name, "id": spawn_id, **clean}


def _storable(value: object) -> object:
    """The value, made safe to store: a string loses its NULs, and gets `?` for a lone surrogate."""
    return encode(value).decode().replace("\0", "") if isinstance(value, str) else value


def update(project: Project, spawn_id: str, **values: object) -> None:
    journal(project).append(event("update", spawn_id, **values))


def get(project: Project, spawn_id: str) -> Spawn | None:
    return get_many(project, [spawn_id]).get(spawn_id)


def get_many(project: Project, spawn_ids: Iterable[str]) -> dict[str, Spawn]:
    wanted = list(filter(is_spawn_id, spawn_ids))
    return _read(project, lambda view: {each: spawn for each in wanted if (spawn := view.get(each))})


def select(project: Project, limit: int = END, before: int = END, **where: Sequence[object]) -> list[Spawn]:
    """Spawns numbered below `before`, newest first, whose fields each have one of the given values."""
    return _select(project, limit, before, "", where)


def _select(project: Project, limit: int, before: int, start: str, where: index.Where) -> list[Spawn]:
    wanted = {name: list(map(_storable, values)) for name, values in where.items()}

    def matching(view: _View) -> list[Spawn]:
        found = [
            spawn
            for spawn in view.recent.values()
            if spawn.number < before
            and spawn.last_active >= start
            and all(getattr(spawn, name) in values for name, values in wanted.items())
        ]
        if view.snapshot:
            stored = index.select(view.snapshot, wanted, before, limit + len(view.recent), start)
            found += (spawn for spawn in stored if spawn.id not in view.recent)
        return found

    return sorted(_read(project, matching), key=lambda spawn: -spawn.number)[:limit]


def each(project: Project, **where: Sequence[object]) -> Iterator[Spawn]:
    """Like `select`, a page at a time, so that memory does not grow with the history."""
    return since(project, "", **where)


def since(project: Project, start: str, /, **where: Sequence[object]) -> Iterator[Spawn]:
    """Like `each`, but without the spawns that had ended before the time `start`."""
    before, size = END, _FIRST_PAGE
    while True:
        page = _select(project, size, before, start, where)
        yield from page
        if len(page) < size:
            return
        before, size = page[-1].number, _PAGE


def total_since(project: Project, start: str) -> Total:
    """How many spawns had not ended before the time `start`, and what they have cost."""

    def add_up(spawns: Iterable[Spawn | None]) -> Total:
        counted = [spawn for spawn in spawns if spawn and spawn.last_active >= start]
        cost = sum(spawn.total_cost_usd or 0 for spawn in counted)
        return Total(len(counted), cost, sum(spawn.unpriced for spawn in counted))

    def total(view: _View) -> Total:
        count, cost, unpriced = index.total_since(view.snapshot, start) if view.snapshot else (0, 0.0, 0)
        # For each spawn that has changed since the index was written, replace its old figures by its new ones.
        indexed = [index.get(view.snapshot, spawn_id) for spawn_id in view.recent] if view.snapshot else []
        old, new = add_up(indexed), add_up(view.recent.values())
        return Total(
            count - old.spawns + new.spawns,
            max(0.0, cost - old.cost + new.cost),
            int(unpriced) - old.unpriced + new.unpriced,
        )

    return _read(project, total)


def origin(project: Project, spawn: Spawn) -> Spawn:
    """The first of the spawns that this one continues, which had the task itself."""
    while spawn.continues and (earlier := get(project, spawn.continues)) and earlier.number < spawn.number:
        spawn = earlier
    return spawn


def find(project: Project, reference: str) -> Spawn:
    """The spawn that a user means: `p3`, `@latest`, `@last-failed` or `@last-completed`."""
    spawn = _newest(project, _SHORTHANDS[reference]) if reference in _SHORTHANDS else get(project, reference)
    if spawn:
        return spawn
    latest = [spawn.id for spawn in select(project, 3)]
    if latest:
        ids, shorthands = ", ".join(latest), ", ".join(_SHORTHANDS)
        step = f"The latest are {ids}; {shorthands} also work. See `meridian spawn list --all`."
    else:
        step = 'There are none yet. Start one with `meridian spawn -p "TASK"`.'
    raise NotFound(f"no spawn '{one_line(reference, 40)}' in {project.root}", step)


def _newest(project: Project, where: index.Where) -> Spawn | None:
    """The newest match that is not a reviewer or a race's entrant, which the user would not mean."""
    before = END
    while found := select(project, 1, before, **where):
        if not found[0].auxiliary:
            return found[0]
        before = found[0].number
    return None


def catch_up(project: Project, longest_tail: int = _LONGEST_TAIL // 4) -> None:
    """Bring the index up to date if it lags by more than `longest_tail` bytes. Supervisors do so for the readers."""
    log, stored = journal(project), index.cache(project)
    if (size := files.size(log.path)) <= _LONGEST_TAIL:
        return
    with suppress(*cache.FAILURES), stored.read_only() as database:
        if size - covered.offset(database.connection, log) <= longest_tail:
            return
    with suppress(*cache.FAILURES):
        stored.change(lambda database: index.catch_up(database, log))


def _read(project: Project, query: Callable[[_View], T]) -> T:
    """Call `query` with the current view of the spawns. The index is used only for a long journal."""
    log, stored = journal(project), index.cache(project)
    if files.size(log.path) > _LONGEST_TAIL:
        catch_up(project, _LONGEST_TAIL)
        # Where the cache cannot be written or even read, a longer tail gives the same answer.
        with suppress(*cache.FAILURES), stored.read_only() as database:
            try:
                return query(_view(log, database.connection))
            except (sqlite.DatabaseError, ValueError):
                stored.discard()
    return query(_view(log, None))


def _view(log: Journal, snapshot: sqlite.Connection | None) -> _View:
    view = _View(snapshot, {})
    for entry in log.events(covered.offset(snapshot, log) if snapshot else 0):
        spawn_id = entry.get("id", "")
        if is_spawn_id(spawn_id) and (spawn := apply(view.get(spawn_id), entry)):
            view.recent[spawn_id] = spawn
    return view
