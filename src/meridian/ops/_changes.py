"""A spawn's change: as it was recorded with its verdict, or as it stands so far."""

from pathlib import Path

from meridian import notice
from meridian.errors import MeridianError
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.store.project import Project


def of(project: Project, spawn: Spawn) -> Json:
    """The diff and what goes with it. With `known` false, nothing was recorded."""
    folder = Folder.of(project, spawn.id)
    facts, diff = (folder.facts(), "") if spawn.done else _so_far(project, spawn)
    if spawn.done and folder.diff.exists():
        # Line endings are part of a diff, so it is not read as text that a person typed.
        diff = folder.diff.read_bytes().decode("utf-8", "replace")
    return {
        "spawn_id": spawn.id,
        "status": spawn.status,
        "known": facts.changed_files is not None,
        "shared_checkout": bool(facts.shared),
        "changed_files": list(facts.changed_files or ()),
        "tests_touched": list(facts.tests_touched),
        "diff": diff,
    }


def explain(result: Json, paths: list[str]) -> None:
    """On stderr, so that stdout can go straight to `git apply` or `xargs`."""
    name = result["spawn_id"]
    if not result["known"]:
        notice.warn(f"what {name} changed is not known: it ran outside git, or before changes were recorded")
    elif not paths:
        notice.say(f"{name}: no file changed{' so far' * (result['status'] == 'running')}")
    elif result["shared_checkout"]:
        notice.say(f"{name} worked in a shared checkout: this may include others' edits")
    elif result["status"] == "running":
        notice.say(f"{name} is still running: this is its change so far")


def _so_far(project: Project, spawn: Spawn) -> tuple[Facts, str]:
    from meridian.spawn.supervisor import state
    from meridian.workspace import changes, snapshot

    live = state.of(project, spawn)
    base = live.base if live else None
    checkout = Path(spawn.execution_cwd or project.root)
    if not (base and (now := snapshot.take(checkout))):
        raise MeridianError(
            f"{spawn.id} is {spawn.status}, and its change is not known yet", f"Run `meridian spawn wait {spawn.id}`."
        )
    found = changes.between(checkout, base, now)
    return Facts(changed_files=found.files, tests_touched=found.tests_touched, shared=not spawn.worktree), found.diff
