"""Free the space that old spawns take. Records, prompts, reports, diffs and readable transcripts stay."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import budget, reconcile, transcript
from meridian.spawn.plan import Private
from meridian.store import files, locks
from meridian.store.project import Project, user_folder

_RAW = ("output.jsonl", "node-output.jsonl", "stderr.log", "supervisor.log", "checks.log")
# A launcher needs a moment between making a private folder and recording its spawn.
_SETTLED = 600


class Old(NamedTuple):
    spawn: Spawn
    paths: list[Path]
    size: int


def cutoff(age: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))


def raw_output(project: Project, before: str) -> Iterator[Old]:
    for spawn in history.each(project):
        if spawn.done and (spawn.finished_at or "") <= before:
            # meridian-channel kept a second copy under `artifacts`.
            folders = project.folder(spawn.id), project.state / "artifacts" / spawn.id
            sizes = {folder / name: files.size(folder / name) for folder in folders for name in _RAW}
            if size := sum(sizes.values()):
                yield Old(spawn, [path for path, each in sizes.items() if each], size)


def free(project: Project, old: Old) -> None:
    transcript.keep(project, old.spawn.id, transcript.messages(project, old.spawn))
    for path in old.paths:
        path.unlink(missing_ok=True)


def worktrees(project: Project, before: str) -> dict[str, str | None]:
    """Each old spawn's worktree, with the reason to keep it if there is one."""
    from meridian.workspace import worktrees as git_worktrees

    found: dict[str, str | None] = {}
    for name in files.names(project.state / "worktrees"):
        users = history.select(project, branch=[git_worktrees.PREFIX + name])
        if users and all(each.done and (each.finished_at or "") <= before for each in users):
            try:
                found[name] = git_worktrees.reason_to_keep(project, name)
            except MeridianError as error:
                found[name] = error.cause
    return found


def sweep_home(project: Project) -> None:
    """Remove what killed processes left under the user's home, and the ledgers of budgets that nobody draws on."""
    reconcile.active(project)
    run, in_use = user_folder() / "run", set[str]()
    for mark in files.names(run):
        plan = Private.of(mark).load()
        if _is_settled(run / mark) and not (plan and _is_live(Path(plan.state), plan.spawn_id)):
            Private.of(mark).remove()
        elif plan:
            in_use.update(each.mark for each in plan.budgets)
    for name in files.names(budget.ledgers()):
        if name.partition(".")[0] not in in_use and _is_settled(budget.ledgers() / name):
            (budget.ledgers() / name).unlink(missing_ok=True)


def _is_live(state: Path, spawn_id: str) -> bool:
    """A spawn of any project that has no verdict yet still needs its plan, supervised or not."""
    project = Project(state.parent, state, state.parent)
    spawn = history.get(project, spawn_id)
    return locks.is_held(Folder.of(project, spawn_id).lock) or bool(spawn and not spawn.done)


def _is_settled(path: Path) -> bool:
    try:
        return time.time() - os.stat(path).st_mtime > _SETTLED
    except FileNotFoundError:
        return False
