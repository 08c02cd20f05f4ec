"""Record that something has been dealt with, so that it leaves the inbox."""

from collections.abc import Iterable

from meridian.records import history
from meridian.records.spawn import DealtWith, Spawn
from meridian.store.project import Project


def close(project: Project, spawns: Iterable[Spawn], how: DealtWith) -> None:
    """Mark these spawns. One that is marked already keeps its mark, unless that is only a dismissal."""
    for spawn in spawns:
        if spawn.dealt_with in (None, "dismissed") and spawn.dealt_with != how:
            history.update(project, spawn.id, dealt_with=how)


def of_mission(project: Project, mission_id: str) -> list[Spawn]:
    """The spawns that stand for a mission's entries: its latest conductor, then its tasks that are blocked."""
    conductor = history.select(project, 1, mission_id=[mission_id], kind=["mission"])
    blocked = history.select(project, mission_id=[mission_id], error=["blocked"])
    return [*conductor, *(spawn for spawn in blocked if spawn.task_id)]


def pull_of(project: Project, spawn: Spawn) -> str | None:
    """The address of the pull request that holds this spawn's work, or earlier work of its worktree, unless merged."""
    sharing = history.select(project, branch=[spawn.branch]) if spawn.continues and spawn.branch else [spawn]
    latest = next((each for each in sharing if each.pull_url), None)
    return latest.pull_url if latest and latest.dealt_with != "merged" else None
