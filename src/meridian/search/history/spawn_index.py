"""A text index with one document for each spawn, kept up with the journal."""

from collections.abc import Iterator, Sequence

from meridian import notice
from meridian.records import history
from meridian.records.spawn import ACTIVE, Spawn, is_spawn_id
from meridian.search.fulltext import index
from meridian.search.fulltext.bitmap import RUN, Bitmap
from meridian.search.history.filters import Conditions
from meridian.store import covered, files
from meridian.store.cache import Cache, Database
from meridian.store.project import Project

# `run` is the lowest number of a run of bits. With its index, SQLite can pack a filter's result without sorting it.
_SCHEMA = f"""{index.SCHEMA}
CREATE TABLE spawns (number INTEGER PRIMARY KEY, agent, model, status, work, started, run);
CREATE INDEX by_run ON spawns (run, agent, model, status, work, started);
CREATE INDEX by_model ON spawns (model);
CREATE INDEX active ON spawns (number) WHERE status IN {ACTIVE};
{covered.SCHEMA}
"""
BATCH = 4000
_LONG_CATCH_UP = 200_000


def cache(project: Project, name: str) -> Cache:
    return Cache(project.cache / f"{name}.sqlite", _SCHEMA)


def spawns(project: Project, numbers: Sequence[int]) -> Iterator[Spawn | None]:
    """The record for each spawn number in turn; None where there is none."""
    for start in range(0, len(numbers), BATCH):
        ids = [f"p{number}" for number in numbers[start : start + BATCH]]
        yield from map(history.get_many(project, ids).get, ids)


def _where(conditions: Conditions) -> tuple[str, list[str]]:
    """The conditions as one SQL test, and the values of its parameters."""
    return " AND ".join(conditions) or "1", [value for values in conditions.values() for value in values]


class SpawnIndex(index.TextIndex):
    """A text index whose documents are numbered like their spawns, with a table of the spawns for filters."""

    def __init__(self, database: Database, project: Project, source: index.Source) -> None:
        super().__init__(database)
        self._project = project
        self._source = source
        self._journal = history.journal(project)
        self._checked: set[int] = set()

    def check(self, numbers: Sequence[int]) -> bool:
        """Bring these spawns' documents up to date, each once in a search. True if any has changed."""
        unchecked = sorted(set(numbers) - self._checked)
        self._checked.update(unchecked)
        return self.refresh(self._source, unchecked)

    def passing(self, conditions: Conditions) -> Bitmap:
        """The spawns that meet the conditions."""
        where, values = _where(conditions)
        query = f"SELECT run, sum(1 << (number - run)) FROM spawns INDEXED BY by_run WHERE {where} GROUP BY run"
        return Bitmap.of_runs(self.database.connection.execute(query, values))

    def numbers(self, newest: int = -1) -> list[int]:
        """The numbers of the spawns, newest first. At most `newest`; -1 is no limit."""
        return self.integers("SELECT number AS n FROM spawns ORDER BY number DESC LIMIT ?", [newest])

    def newest(self, conditions: Conditions, count: int) -> list[int]:
        """The numbers of the newest spawns that meet the conditions and have a document."""
        where, values = _where(conditions | {"EXISTS (SELECT 1 FROM stamps WHERE number = spawns.number)": ()})
        query = f"SELECT number AS n FROM spawns NOT INDEXED WHERE {where} ORDER BY number DESC LIMIT ?"
        return self.integers(query, [*values, count])

    def has_more_than(self, count: int) -> bool:
        return bool(self.integers("SELECT number AS n FROM spawns LIMIT 1 OFFSET ?", [count]))

    def active(self) -> list[int]:
        return self.integers(f"SELECT number AS n FROM spawns WHERE status IN {ACTIVE}")

    def catch_up(self, label: str) -> None:
        """Index each spawn that has an event beyond the offset covered so far. `label` is for the progress bar."""
        start = covered.offset(self.database.connection, self._journal)
        remaining = files.size(self._journal.path) - start
        is_long = remaining > _LONG_CATCH_UP
        if is_long:
            # The records' own index may have to be built too, and it has a bar of its own.
            history.select(self._project, 1)
        with notice.progress(label, remaining, wanted=is_long) as report:
            for numbers, offset in self._batches(start):
                self._index_spawns(numbers)
                covered.advance(self.database.connection, self._journal, offset)
                self.database.save()
                report(offset - start)

    def _batches(self, offset: int) -> Iterator[tuple[list[int], int]]:
        """Yield batches of the spawns that have events after `offset`, each with the offset that it reaches."""
        numbers: set[int] = set()
        for line in self._journal.lines(offset):
            if is_spawn_id(spawn_id := line.event.get("id", "")):
                numbers.add(int(spawn_id[1:]))
            if line.complete:
                offset = line.end
            if len(numbers) >= BATCH:
                yield sorted(numbers), offset
                numbers.clear()
        if numbers:
            yield sorted(numbers), offset

    def _index_spawns(self, numbers: list[int]) -> None:
        rows = [
            (spawn.number, spawn.agent, spawn.model, spawn.status, spawn.work_id, spawn.started_at)
            for spawn in spawns(self._project, numbers)
            if spawn
        ]
        self.database.connection.executemany(
            "INSERT OR REPLACE INTO spawns VALUES (?, ?, ?, ?, ?, ?, ?)", [(*row, row[0] // RUN * RUN) for row in rows]
        )
        self.refresh(self._source, [row[0] for row in rows])
