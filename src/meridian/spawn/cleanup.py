"""Free the space that old spawns take. Records, prompts, reports, diffs and readable transcripts stay."""

import fnmatch
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError, explained
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn import budget
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.output import transcript
from meridian.spawn.plan import Private
from meridian.spawn.running import reconcile
from meridian.store import files, locks
from meridian.store.project import Project, user_folder

_RAW = ("output.jsonl", "node-output.jsonl", "stderr.log", "supervisor.log", "checks.log", "proof.log", "merge.log")
# A launcher needs a moment between making a private folder and recording its spawn.
_SETTLED = 600


class Old(NamedTuple):
    """The files of an old spawn that can be deleted."""

    spawn: Spawn
    paths: list[Path]
    session: Path | None
    """The worker's, if no later spawn went on with it."""
    size: int


def raw_output(project: Project, before: str) -> Iterator[Old]:
    """What can be freed of each old spawn. Newest first, so a worker's session goes by its latest spawn."""
    sessions = set(files.names(project.state / "worker"))
    for spawn in history.each(project):
        has_session = spawn.harness_session_id in sessions
        sessions.discard(spawn.harness_session_id or "")
        if spawn.done and (spawn.finished_at or "") <= before:
            # meridian-channel kept a second copy under `artifacts`.
            folders = project.folder(spawn.id), project.state / "artifacts" / spawn.id
            paths = [path for folder in folders for name in _RAW if files.size(path := folder / name)]
            paths += [path for path in HiddenFiles.of_spawn(spawn).raw() if files.size(path)]
            # A person may take up a conversation at any time, and it has no report to go on from.
            session = _session_folder(project, spawn) if has_session and spawn.kind == "child" else None
            if size := sum(map(files.size, [*paths, *(session.rglob("*") if session else ())])):
                yield Old(spawn, paths, session, size)


def free(project: Project, old: Old) -> None:
    transcript.keep(project, old.spawn.id, transcript.messages(project, old.spawn))
    for path in old.paths:
        path.unlink(missing_ok=True)
    if old.session and not locks.is_held(old.session / "lock"):
        # With no session on record, `--continue` tells the agent the earlier task and report.
        for spawn in history.select(project, harness_session_id=[old.session.name]):
            history.update(project, spawn.id, harness_session_id="")
        files.remove_folder(old.session)


def _session_folder(project: Project, spawn: Spawn) -> Path | None:
    folder = project.state / "worker" / (spawn.harness_session_id or "")
    return folder if folder.is_dir() and project.holds(folder) else None


def sweep_half_written(project: Project) -> None:
    """Remove the files that killed processes left half-written."""
    for path in (project.state / "spawns").glob("*/.*.tmp"):
        if _is_settled(path, 10) and not locks.is_held(Folder(path.parent).lock):
            path.unlink(missing_ok=True)
    for top in (project.state, user_folder()):
        for folder, inner, names in os.walk(top):
            inner[:] = set(inner) - {"spawns", "worktrees"}
            for name in fnmatch.filter(names, files.TEMPORARY):
                if _is_settled(path := Path(folder, name)):
                    path.unlink(missing_ok=True)


def worktrees(project: Project, before: str, is_complete: Callable[[str], bool]) -> dict[str, str | None]:
    """The worktrees and branches of old spawns, missions and killed merges, each with any reason to keep it."""
    from meridian.workspace import removal, scratch
    from meridian.workspace.git import BRANCH_PREFIX

    found: dict[str, str | None] = {}
    for name in removal.names(project):
        users = history.select(project, branch=[BRANCH_PREFIX + name])
        # Its supervisor may have been killed between making it and recording that.
        users = users or [each for each in [history.get(project, name.partition("-")[0])] if each and not each.branch]
        # A conductor has yet to merge the branch of a task that has ended.
        missions = [name, *(each.mission_id for each in users if each.mission_id)]
        users += history.select(project, mission_id=missions, kind=["mission"])
        is_old = users and all(each.done and (each.finished_at or "") <= before for each in users)
        is_unfinished = is_old and users[0].mission_id == name and users[0].status != "succeeded"
        if is_unfinished and not is_complete(name) and not removal.is_discarded(project, name):
            found[name] = f"`meridian mission resume {name}` needs {BRANCH_PREFIX}{name}"
        elif is_old or name.startswith(scratch.PREFIX) or (not users and _was_never_started(project, name)):
            try:
                found[name] = removal.reason_to_keep(project, name)
            except (MeridianError, OSError) as error:
                found[name] = explained(error).cause
            if found[name] and users and users[0].pull_url and users[0].dealt_with == "merged":
                found[name] = f"{found[name]}; its pull request is merged, so a `git pull` may change that"
    return found


def _was_never_started(project: Project, mission_id: str) -> bool:
    return _is_settled(project.state / "missions" / mission_id)


def sweep_home(project: Project) -> None:
    """Remove what killed processes left under the user's home, and the ledgers of budgets that nobody draws on."""
    reconcile.active(project)
    run, in_use = user_folder() / "run", set[str]()
    for process_tag in files.names(run):
        plan = Private.of(process_tag).load()
        if _is_settled(run / process_tag) and not (plan and _is_live(Path(plan.state), plan.spawn_id)):
            Private.of(process_tag).remove()
        elif plan:
            in_use.update(each.process_tag for each in plan.budgets)
    _release_snapshots(project)
    for name in files.names(budget.ledgers()):
        if name.partition(".")[0] not in in_use and _is_settled(budget.ledgers() / name):
            (budget.ledgers() / name).unlink(missing_ok=True)


def _release_snapshots(project: Project) -> None:
    """Let git prune the snapshots of spawns that ended without a verdict, as when their folder was deleted."""
    from meridian.workspace import git, holding

    if repository := git.locate(project.root):
        for holder in holding.holders(repository):
            if not Private.of(holder).path.exists():
                holding.release(repository, holder)


def _is_live(state: Path, spawn_id: str) -> bool:
    """Whether a spawn of any project has no verdict yet. It then needs its plan, supervised or not."""
    project = Project(state.parent, state, state.parent)
    spawn = history.get(project, spawn_id)
    return locks.is_held(Folder.of(project, spawn_id).lock) or bool(spawn and not spawn.done)


def _is_settled(path: Path, age: float = _SETTLED) -> bool:
    """Whether a file exists, and has not changed for `age` seconds."""
    try:
        return time.time() - os.stat(path).st_mtime > age
    except FileNotFoundError:
        return False
