"""What the console's page of a spawn needs besides `spawn show`."""

from typing import Annotated

from meridian.harness import base, events
from meridian.inbox import dealing
from meridian.ops import spawn_overview
from meridian.ops._operation import operation
from meridian.ops.spawn_overview import OverviewRow
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn import plan
from meridian.spawn.output import turns
from meridian.spawn.running import messages, reconcile
from meridian.spawn.supervisor import state
from meridian.store.project import Project


class SpawnStanding(OverviewRow):
    needs_sync: bool
    """Whether the checks have failed on a merge of its work."""
    pull_url: str | None
    earlier_pull_url: str | None
    """The pull request that has the earlier work of its worktree, and lacks its own."""
    unread: list[str]
    """The messages that were sent to it while it runs, and that its agent has not read yet."""


@operation("spawn standing", listed=False)
def standing(project: Project, spawn_id: Annotated[str, Arg("The spawn", positional=True)]) -> SpawnStanding:
    """Give a spawn's title, what has become of it, and the messages that wait for it."""
    spawn = reconcile.find(project, spawn_id)
    [row] = spawn_overview.rows(project, [spawn])
    return {
        **row,
        "needs_sync": spawn.needs_sync,
        "pull_url": spawn.pull_url,
        "earlier_pull_url": None if spawn.pull_url else dealing.pull_of(project, spawn),
        "unread": _unread(project, spawn),
    }


def _unread(project: Project, spawn: Spawn) -> list[str]:
    if spawn.done or not (held := plan.of(project, spawn.id, spawn.process_tag)):
        return []
    private = plan.Private.of(held.process_tag)
    waiting = messages.unheard(private, set(state.read(private).heard))
    heard = _heard_in_this_turn(project, spawn) if waiting else ()
    return [message.text for message in waiting if message.id not in heard]


def _heard_in_this_turn(project: Project, spawn: Spawn) -> set[str]:
    """The supervisor records these ids only when the turn ends."""
    folder = Folder.of(project, spawn.id)
    if not (started := turns.read(folder, spawn)):
        return set()
    harness = base.load(started[-1].adapter)
    if not harness.QUIRKS.structured:
        return set()
    found = turns.output_of(folder, started, len(started) - 1).events(harness)
    return {event.id for event in found if isinstance(event, events.Heard)}
