"""Housekeeping."""

from contextlib import suppress
from typing import Annotated, TypedDict

from meridian.errors import MeridianError, explained
from meridian.ops._operation import operation
from meridian.records import moments
from meridian.schema import Arg, Duration, seconds
from meridian.store.project import Project

_MOST_NAMED = 10


class Collected(TypedDict):
    removed: bool
    """False if this only says what would go."""
    bytes: int
    spawn_ids: list[str]
    worktrees: list[str]
    kept: dict[str, str]
    """The worktrees that stay, each with the reason."""


def _describe_removal(result: Collected) -> str:
    parts: list[str] = []
    if ids := result["spawn_ids"]:
        named = ", ".join([*ids[:_MOST_NAMED], "…"] if len(ids) > _MOST_NAMED else ids)
        parts.append(f"{result['bytes'] / 1e6:.2f} MB of raw output and logs of {len(ids)} spawns ({named})")
    if result["worktrees"]:
        parts.append(f"the merged or discarded worktrees {', '.join(result['worktrees'])}")
    return ", and ".join(parts)


def _text(result: Collected) -> str:
    kept = [f"Kept {name}: {reason}" for name, reason in result["kept"].items()]
    if kept:
        kept.append("`meridian spawn discard ID` or `meridian mission discard ID` throws one away.")
    if not (what := _describe_removal(result)):
        return "\n".join(["Nothing to remove. --older-than sets the age.", *kept])
    if result["removed"]:
        return "\n".join([f"Removed {what}.", *kept])
    advice = "Records, reports, diffs and readable transcripts stay. Add --yes to do it."
    return "\n".join([f"Would remove {what}.", *kept, advice])


def _is_complete(project: Project, mission_id: str) -> bool:
    """Whether a mission's own journal has every task as merged, though its conductor was killed before it said so."""
    from meridian.mission import record, state

    with suppress(MeridianError):
        mission = record.find(project, mission_id)
        tasks = {task.id for task in state.read(mission).tasks}
        return bool(tasks) and tasks <= {event.get("task") for event in mission.events("merged")}
    return False


@operation("gc", text=_text)
def gc(
    project: Project,
    older_than: Annotated[Duration, Arg("Only spawns that ended at least this long ago")] = "30d",
    yes: Annotated[bool, Arg("Delete; without this flag, only list what would be deleted")] = False,
) -> Collected:
    """Delete the raw output and the merged worktrees of old spawns. Records and reports stay."""
    from meridian.spawn import cleanup
    from meridian.store import temporary
    from meridian.workspace import removal

    before = moments.ago(seconds(older_than))
    old = list(cleanup.raw_output(project, before))
    trees = cleanup.worktrees(project, before, lambda mission_id: _is_complete(project, mission_id))
    result: Collected = {
        "removed": yes,
        "bytes": sum(each.size for each in old),
        "spawn_ids": [each.spawn.id for each in reversed(old)],
        "worktrees": [name for name, reason in trees.items() if not reason],
        "kept": {name: reason for name, reason in trees.items() if reason},
    }
    if not yes:
        return result
    for each in old:
        cleanup.free(project, each)
    for name in list(result["worktrees"]):
        try:
            removal.remove(project, name)
        except (MeridianError, OSError) as error:
            result["worktrees"].remove(name)
            result["kept"][name] = f"it could not be removed: {explained(error).cause}"
    # This comes first, since removing a half-written file makes its folder look new.
    cleanup.sweep_home(project)
    cleanup.sweep_half_written(project)
    temporary.sweep()
    return result
