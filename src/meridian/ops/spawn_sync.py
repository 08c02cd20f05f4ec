"""Bring a spawn's work up to date."""

from typing import Annotated, NotRequired, TypedDict

from meridian.ops import _merges
from meridian.ops._merges import MoreChecks, Seen
from meridian.ops._operation import operation
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.spawn import plan
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import reconcile, relay
from meridian.spawn.starting import launch
from meridian.store.project import Project


class StartedSync(TypedDict):
    spawn_id: str
    """The new spawn: wait for it, then merge it."""
    status: Status
    continues: str
    warning: NotRequired[str]


@operation("spawn sync", tool="spawn_sync", relayed=True)
def sync(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn that was started with --worktree", positional=True)],
    checks: MoreChecks = (),
    seen: Seen = None,
) -> StartedSync:
    """Bring a spawn's work onto the tip of the current branch; conflicts and failed checks go back to its agent.

    Prints the id of a new spawn, to wait for and then merge.
    """
    if relay.needed():
        return relay.ask(project, "spawn sync", {"spawn_id": spawn_id, "checks": list(checks), "seen": seen})
    from meridian.spawn import sync as syncs
    from meridian.workspace import lookup

    _merges.require_commands(checks)
    spawn = reconcile.find(project, spawn_id)
    found = lookup.require(project, spawn)
    _merges.require_same_sync(project, found.series[-1].name, seen)
    latest = found.continued_by or spawn
    all_checks = list(dict.fromkeys([*plan.kept_checks(project, latest).commands, *checks]))
    request = SpawnRequest(syncs.TASK, continue_from=latest.id, checks=all_checks or (), desc=latest.desc)
    started, warnings = launch.start(project, request, Role(sync_onto=syncs.base(project, found.series[-1].branch)))
    result: StartedSync = {"spawn_id": started.id, "status": started.status, "continues": latest.id}
    if warnings:
        result["warning"] = "; ".join(warnings)
    return result
