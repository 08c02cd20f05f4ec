"""The sweep: a program that finds edited reports and indexes them again.

It takes the index's lock for one batch at a time, so that searches can go on.
"""

from meridian.search.fulltext.index import TextIndex, outdated
from meridian.search.history import reports
from meridian.search.history.spawn_index import BATCH
from meridian.store import locks
from meridian.store.cache import Database
from meridian.store.project import Project, find_project


def sweep(project: Project) -> None:
    cache, source = reports.cache(project), reports.source(project)

    def stored_stamps(database: Database) -> tuple[list[int], list[int]]:
        index = reports.open_index(project, database)
        numbers = sorted(index.numbers())
        return numbers, index.stamps(numbers)

    numbers, stored = cache.change(stored_stamps)
    changed = list(outdated(numbers, stored, source.stamps(numbers)))
    for start in range(0, len(changed), BATCH):
        batch = changed[start : start + BATCH]
        cache.change(lambda database, batch=batch: TextIndex(database).refresh(source, batch))


if __name__ == "__main__":
    found = find_project()
    # On a slow disk, the last sweep may still be going.
    if locks.try_lock(found.cache / "reports.swept") is not None:
        sweep(found)
