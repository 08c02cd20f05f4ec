"""Throw a spawn's work away."""

from typing import Annotated, TypedDict

from meridian.errors import MeridianError
from meridian.ops import _merges
from meridian.ops._merges import Seen
from meridian.ops._operation import operation
from meridian.records import history
from meridian.schema import Arg
from meridian.spawn.running import control, reconcile, relay
from meridian.store.project import Project


class DiscardedSpawn(TypedDict):
    spawn_id: str
    branch: str
    spawn_ids: list[str]
    """All the spawns that worked on that branch."""


def _text(result: DiscardedSpawn) -> str:
    names = ", ".join(result["spawn_ids"])
    return f"Discarded the work of {names}. `meridian spawn diff {result['spawn_id']}` still shows it."


@operation("spawn discard", text=_text, tool="spawn_discard", relayed=True)
def discard(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn that was started with --worktree", positional=True)],
    seen: Seen = None,
) -> DiscardedSpawn:
    """Remove a spawn's worktree and branch. `diff` still shows the work."""
    if relay.needed():
        return relay.ask(project, "spawn discard", {"spawn_id": spawn_id, "seen": seen})
    from meridian.workspace import lookup, removal

    spawn = reconcile.find(project, spawn_id)
    sharing = reconcile.current(project, history.select(project, branch=[spawn.branch])) if spawn.branch else [spawn]
    conductors = reconcile.active(project, mission_id=[spawn.mission_id], kind=["mission"]) if spawn.mission_id else []
    for each in (*sharing, *conductors):
        if not each.done:
            raise MeridianError(f"{each.id} is still {each.status}", f"Run `meridian spawn cancel {each.id}` first.")
    if not spawn.branch:
        raise MeridianError(
            f"{spawn.id} has no branch: it did not work in a worktree",
            f"Its changes are in the checkout. `meridian spawn diff {spawn.id} | git apply -R` takes them back.",
        )
    control.require_descendant(project, spawn)
    _merges.require_unchanged(project, lookup.name_of(spawn), seen)
    removal.discard(project, lookup.name_of(spawn))
    _merges.record_discard(project, sharing)
    return {"spawn_id": spawn.id, "branch": spawn.branch, "spawn_ids": [each.id for each in reversed(sharing)]}
