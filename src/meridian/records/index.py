"""A disposable SQLite index of the spawns, as the journal describes them up to some offset."""

import json
from collections.abc import Iterator, Mapping, Sequence

from meridian import notice
from meridian.records.spawn import Spawn, apply, is_spawn_id
from meridian.store import covered, files, sqlite
from meridian.store.cache import Cache, Database
from meridian.store.journal import Journal
from meridian.store.project import Project

Where = Mapping[str, Sequence[object]]

_BATCH = 5000
# Columns that are null for most spawns, and so get partial indexes.
_SPARSE_COLUMNS = (
    "key",
    "parent_id",
    "root_id",
    "work_id",
    "chat_id",
    "mission_id",
    "harness_session_id",
    "branch",
    "continues",
    "error",
)
_OTHER_COLUMNS = (
    "status",
    "model",
    "agent",
    "kind",
    "collected",
    "dealt_with",
    "last_active",
    "total_cost_usd",
    "unpriced",
)
_COLUMNS = (*_SPARSE_COLUMNS, *_OTHER_COLUMNS)
_SCHEMA = ";".join(
    [
        f"CREATE TABLE spawns (number INTEGER PRIMARY KEY, state, {', '.join(_COLUMNS)})",
        *(f"CREATE INDEX by_{name} ON spawns ({name}) WHERE {name} IS NOT NULL" for name in _SPARSE_COLUMNS),
        "CREATE INDEX by_status ON spawns (status)",
        "CREATE INDEX by_model ON spawns (model)",
        "CREATE INDEX by_kind ON spawns (kind)",
        "CREATE INDEX by_time ON spawns (last_active, total_cost_usd, unpriced)",
        "CREATE INDEX uncollected ON spawns (collected) WHERE collected = 0",
        # The SQL comment makes a change to Spawn's fields a change of schema, which rebuilds the index.
        f"{covered.SCHEMA} -- A state lists {Spawn._fields}",
    ]
)


def cache(project: Project) -> Cache:
    return Cache(project.cache / "spawns.sqlite", _SCHEMA)


def catch_up(database: Database, journal: Journal) -> None:
    """Add the events that the index does not cover yet."""
    connection = database.connection
    batch: dict[str, Spawn] = {}
    offset = start = covered.offset(connection, journal)

    def save() -> None:
        _store(connection, batch)
        covered.advance(connection, journal, offset)
        database.save()

    total = files.size(journal.path) - start
    with notice.progress("Indexing spawns", total, wanted=total > 1 << 20) as report:
        for line in journal.lines(start):
            if not line.complete:
                break
            # A damaged line can hold several events, and is covered only with all of them.
            if len(batch) >= _BATCH and line.end > offset:
                save()
                report(offset - start)
            offset = line.end
            spawn_id = line.event.get("id", "")
            if not is_spawn_id(spawn_id):
                continue
            if spawn := apply(batch.get(spawn_id) or get(connection, spawn_id), line.event):
                batch[spawn_id] = spawn
    if offset > start:
        save()


def select(database: sqlite.Connection, where: Where, before: int, limit: int, since: str = "") -> Iterator[Spawn]:
    """The spawns in which each column has one of the given values, newest first. `[None]` asks for no value."""
    conditions = ["number < ?"]
    values: list[object] = [before]
    if since:
        # The bound on `number` ends the search early. A `+` keeps SQLite from using the index on that column.
        conditions += ["+last_active >= ?", "number >= (SELECT min(+number) FROM spawns WHERE last_active >= ?)"]
        values += [since, since]
    for column, allowed in where.items():
        if list(allowed) == [None]:
            conditions.append(f"{column} IS NULL")
        elif list(allowed) == [False]:
            conditions.append(f"{column} = 0")
        else:
            conditions.append(f"{column} IN ({_placeholders(len(allowed))})")
            values += allowed
    query = f"SELECT state FROM spawns WHERE {' AND '.join(conditions)} ORDER BY number DESC LIMIT ?"
    return (Spawn(*json.loads(state)) for (state,) in database.execute(query, [*values, limit]))


def total_since(database: sqlite.Connection, since: str) -> tuple[int, float, float]:
    """Of the spawns that were active at that time or later: their number, their cost and how many have no price."""
    return database.execute(
        "SELECT count(*), total(total_cost_usd), total(unpriced) FROM spawns WHERE last_active >= ?", [since]
    ).fetchone()


def get(database: sqlite.Connection, spawn_id: str) -> Spawn | None:
    row = database.execute("SELECT state FROM spawns WHERE number = ?", [int(spawn_id[1:])]).fetchone()
    return Spawn(*json.loads(row[0])) if row else None


def _store(database: sqlite.Connection, batch: dict[str, Spawn]) -> None:
    rows = (
        (spawn.number, json.dumps(spawn, separators=(",", ":")), *(getattr(spawn, name) for name in _COLUMNS))
        for spawn in batch.values()
    )
    database.executemany(f"INSERT OR REPLACE INTO spawns VALUES ({_placeholders(2 + len(_COLUMNS))})", rows)
    batch.clear()


def _placeholders(count: int) -> str:
    return ", ".join(["?"] * count)
