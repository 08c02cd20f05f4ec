"""Stop or steer a live spawn."""

from typing import Literal

from meridian.errors import MeridianError
from meridian.harness import base
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import ACTIVE, Spawn
from meridian.spawn import plan
from meridian.spawn.admission import lineage
from meridian.spawn.output import turns
from meridian.spawn.running import messages, reconcile, relay, waiting
from meridian.store.project import Project

Delivery = Literal["delivered", "queued", "refused"]


def cancel(project: Project, spawn: Spawn) -> Spawn:
    """Stop a spawn and its descendants, and return its verdict, which is its own if it finished first."""
    ask_to_stop(project, spawn)
    stopped = waiting.wait(project, [spawn], 120)[0]
    if not stopped.done:
        raise MeridianError(f"{spawn.id} has not stopped yet", f"Run `meridian spawn wait {spawn.id}`.")
    for child in stop_children(project, spawn.id):
        cancel(project, child)
    return stopped


def ask_to_stop(project: Project, spawn: Spawn) -> None:
    if not spawn.done and not spawn.process_tag:
        raise MeridianError(f"{spawn.id} is being run by meridian-channel", "Cancel it with that program.")
    if not spawn.done:
        folder = Folder.of(project, spawn.id)
        folder.ensure()
        folder.cancel.touch()


def stop_children(project: Project, spawn_id: str) -> list[Spawn]:
    """Ask the nearest live descendants to stop; each passes that on to its own."""
    stopping: list[Spawn] = []
    for child in history.select(project, parent_id=[spawn_id]):
        if child.status in ACTIVE and child.process_tag:
            ask_to_stop(project, child)
            stopping.append(child)
        elif child.number > int(spawn_id[1:]):
            stopping += stop_children(project, child.id)
    return reconcile.current(project, stopping, patience=0)


def send(project: Project, spawn: Spawn, text: str, message_id: str = "") -> tuple[Delivery, str]:
    """Send a message to a live spawn. Returns how it fared, and what that means for the sender."""
    resume = f'Use `meridian spawn --continue {spawn.id} -p "..."`'
    if spawn.error == "blocked":
        resume = f'It has asked a question: use `meridian spawn answer {spawn.id} "..."`'
    too_late: tuple[Delivery, str] = "refused", f"{spawn.id} has ended. {resume}."
    if spawn.done or not (held := plan.of(project, spawn.id, spawn.process_tag)):
        return too_late
    if held.remote:
        from meridian.spawn.starting import remote

        return remote.send(project, spawn, held, text) or too_late
    if held.is_attached:
        return "refused", f"{spawn.id} takes no messages, since a person has taken it over."
    started = turns.read(Folder.of(project, spawn.id), spawn)
    adapter = started[-1].adapter if started else held.targets[0].adapter
    quirks = base.load(adapter).QUIRKS
    if held.kind == "primary" or quirks.delegates:
        return "refused", f"{spawn.id} takes no messages. Send them to the spawns that it started."
    from meridian.spawn.supervisor import state

    private = plan.Private.of(held.process_tag)
    if not quirks.steerable and state.read(private).adopted:
        return "refused", f"{spawn.id} lost its first supervisor, so no further turn can start. {resume} afterwards."
    if not messages.post(private, text=text, message_id=message_id):
        return too_late
    # A harness that is still starting up gets it along with its task.
    if quirks.steerable and spawn.status == "running" and (not started or private.input(started[-1].number).exists()):
        return "delivered", "The agent reads it at its next step."
    return "queued", "The agent gets it at the start of its next turn, before the verdict."


def require_descendant(project: Project, spawn: Spawn) -> None:
    """Refuse to let an agent in a sandbox act on a spawn that it did not start, which may have more rights."""
    if not relay.is_relayed():
        return
    held = plan.of(project, spawn.id, spawn.process_tag)
    mine = lineage.parent(project).plan
    if not spawn.done and not (held and mine and mine.process_tag in held.lineage.ancestors):
        raise MeridianError(f"{spawn.id} was not started by this spawn", "Act only on your own children.")
