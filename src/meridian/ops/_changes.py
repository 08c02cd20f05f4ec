"""A spawn's change, for `diff` and `files`."""

from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from meridian import notice
from meridian.errors import MeridianError
from meridian.process.programs import in_sandbox
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, Status
from meridian.spawn import plan
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.workspace.changes import Changes


class ChangeSource(TypedDict):
    spawn_id: str
    status: Status
    known: bool
    """False if nothing was recorded."""
    shared_checkout: bool


class SpawnDiff(ChangeSource):
    changed_files: list[str]
    """The files that this spawn itself changed."""
    tests_touched: list[str]
    diff: str
    warnings: list[str]


def of(project: Project, spawn: Spawn, *, own: bool) -> SpawnDiff:
    """A spawn's change: with `own` its part alone, and otherwise all that `merge` would bring."""
    folder = Folder.of(project, spawn.id)
    facts = folder.facts()
    result: SpawnDiff = {
        "spawn_id": spawn.id,
        "status": spawn.status,
        "known": facts.changed_files is not None,
        "shared_checkout": bool(facts.shared),
        "changed_files": list(facts.changed_files or ()),
        "tests_touched": list(facts.tests_touched),
        "diff": "",
        "warnings": [],
    }
    if from_work := _from_work(project, spawn, result, own):
        return from_work
    if not spawn.done:
        found = _so_far_in_shared_checkout(project, spawn)
        return {
            **result,
            "known": True,
            "shared_checkout": not spawn.worktree,
            "changed_files": found.files,
            "tests_touched": found.tests_touched,
            "diff": found.diff,
        }
    stored = folder.whole_diff if folder.whole_diff.exists() and not own else folder.diff
    # Line endings are part of a diff, so it is not read as text that a person typed.
    return {**result, "diff": stored.read_bytes().decode("utf-8", "replace")} if stored.exists() else result


def explain(result: ChangeSource, is_empty: bool) -> None:
    """Say if the change is unknown, empty or partial. This goes to stderr, so that stdout can be piped."""
    name, is_running = result["spawn_id"], result["status"] == "running"
    if not result["known"]:
        notice.warn(f"what {name} changed is not known: it ran outside git, or git could not record it")
    elif is_empty:
        notice.say(f"{name}: no file changed so far" if is_running else f"{name}: no file changed")
    elif result["shared_checkout"]:
        notice.say(f"{name} worked in a shared checkout: this may include others' edits")
    elif is_running:
        notice.say(f"{name} is still running: this is its change so far")


def _from_work(project: Project, spawn: Spawn, recorded: SpawnDiff, own: bool) -> SpawnDiff | None:
    """The change as git has it now, with any later edits in the worktree. None if git no longer has it."""
    from meridian.workspace import changes, flaws, git, lookup, pending, snapshot, worktrees

    if not (spawn.branch and (main := git.locate(project.root))):
        return None
    try:
        found = lookup.of_spawn(project, spawn) if spawn.done else lookup.of_running_spawn(project, spawn)
        if not found.series:
            return None
        work = worktrees.look(project, found.series[-1]).work if found.is_latest else found.series[-1]
        here = git.require(project.checkout, "a diff")
        to_merge = work
        if len(found.series) > 1 or work.result.committed != work.base.committed:
            files = None if work.base.is_clean else snapshot.tree_of(here, project.checkout)
            to_merge = pending.on(main, [*found.series[:-1], work], here.resolve("HEAD"), files)
    except (git.GitError, OSError):
        # Reading the files takes writing to git's folder, which a sandbox forbids. What was recorded has to do.
        if in_sandbox() and spawn.done:
            return None
        raise
    # A race or `evolve` answers for all that its children did.
    start = pending.own_start(main, work) if work.owner == spawn.id else work.base.id
    part = changes.between(project.root, start, work.result.id, plan.kept_checks(project, spawn).commands)
    whole_start = work.base.id if to_merge.is_empty else to_merge.base.id
    shown = part if own or whole_start == start else changes.between(project.root, whole_start, work.result.id)
    in_submodules = set(recorded["changed_files"]).intersection(Folder.of(project, spawn.id).facts().not_on_branch)
    return {
        **recorded,
        "known": True,
        "changed_files": sorted({*part.files, *in_submodules}),
        "tests_touched": sorted({*recorded["tests_touched"], *part.tests_touched}),
        "diff": shown.diff,
        "warnings": flaws.warnings(main, work, ()),
    }


def _so_far_in_shared_checkout(project: Project, spawn: Spawn) -> "Changes":
    from meridian.spawn.supervisor import state
    from meridian.workspace import changes, snapshot

    live = state.of(project, spawn)
    checkout = Path(spawn.execution_cwd or project.root)
    if not (live and live.base and (now := snapshot.take(checkout))):
        raise MeridianError(
            f"{spawn.id} is {spawn.status}, and its change is not known yet", f"Run `meridian spawn wait {spawn.id}`."
        )
    return changes.between(checkout, live.base, now)
