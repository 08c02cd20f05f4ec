"""Slow work that follows a verdict. The spawn's lock is free by now, so nobody waits for it."""

from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.store.project import Project


def run(project: Project, spawn: Spawn) -> None:
    history.catch_up(project)
    if spawn.verified and spawn.status == "succeeded":
        from meridian.search.memory import episodes

        episodes.record(project, spawn)
