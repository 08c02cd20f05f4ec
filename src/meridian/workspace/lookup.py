"""Find the work that belongs to a spawn."""

from itertools import takewhile
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.store.project import Project
from meridian.workspace import git, old_work
from meridian.workspace import work as works
from meridian.workspace.git import BRANCH_PREFIX
from meridian.workspace.work import Work


class Found(NamedTuple):
    series: list[Work]
    """Up to the spawn's own work, which is last. Empty if none is stored."""
    is_latest: bool
    """Whether the worktree's files are this spawn's, and nobody else is at work on them."""
    continued_by: Spawn | None = None
    """The latest spawn that went on in its worktree."""
    discarded: bool = False


def of_spawn(project: Project, spawn: Spawn) -> Found:
    if not spawn.branch:
        return Found([], is_latest=False)
    whole = old_work.series(project, name_of(spawn))
    # A race or `evolve` has the work of its own children, which are not spawns that came after it.
    later = [
        each
        for each in history.select(project, branch=[spawn.branch])
        if each.number > spawn.number and each.parent_id != spawn.id
    ]
    later_ids = {each.id for each in later}
    own = list(takewhile(lambda work: work.owner not in later_ids, whole))
    # A mission that sends a task back moves its work first. That is where the next spawn starts.
    while len(own) > 1 and own[-1].owner == spawn.mission_id:
        own.pop()
    is_latest = len(own) == len(whole) and all(each.done for each in later)
    return Found(own, is_latest, later[0] if later else None, bool(whole and whole[-1].discarded))


def of_running_spawn(project: Project, spawn: Spawn) -> Found:
    """The work of a spawn that still runs. The series is empty until the spawn has its worktree."""
    series = works.series(git.require(project.root, "a diff"), name_of(spawn))
    return Found(series if series and series[-1].owner == spawn.id else [], is_latest=True)


def require(project: Project, spawn: Spawn) -> Found:
    """The work of a spawn that has ended, for a command that acts on it."""
    if not spawn.done:
        raise MeridianError(f"{spawn.id} is still {spawn.status}", f"Run `meridian spawn wait {spawn.id}` first.")
    see_diff = f"`meridian spawn diff {spawn.id}` shows what it changed."
    if not spawn.branch:
        raise MeridianError(
            f"{spawn.id} has no branch: it did not work in a worktree",
            f"Whatever it changed is in the checkout already. {see_diff}",
        )
    found = of_spawn(project, spawn)
    if found.discarded:
        raise MeridianError(f"the work of {spawn.id} was discarded", see_diff)
    if not found.series:
        step = f"`meridian mission merge {spawn.mission_id}` brings its work." if spawn.mission_id else see_diff
        raise MeridianError(f"the branch {spawn.branch} no longer exists", step)
    return found


def name_of(spawn: Spawn) -> str:
    """The name of a spawn's worktree."""
    return spawn.branch.removeprefix(BRANCH_PREFIX) if spawn.branch else spawn.id
