"""Steer a spawn."""

from typing import Annotated, TypedDict

from meridian.errors import UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.running import control, reconcile, relay
from meridian.spawn.running.control import Delivery
from meridian.store.project import Project

_LONGEST = 4_000_000


class SentMessage(TypedDict):
    spawn_id: str
    status: Delivery
    detail: str


def _exit_code(result: SentMessage) -> int:
    return 1 if result["status"] == "refused" else 0


def _text(result: SentMessage) -> str:
    return f"refused: {result['detail']}" if result["status"] == "refused" else result["status"]


@operation("spawn send", text=_text, tool="spawn_send", exit_code=_exit_code, relayed=True)
def send(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    text: Annotated[str, Arg("The message; - reads stdin", positional=True, stdin=True)],
) -> SentMessage:
    """Send a message to a running spawn.

    Prints `delivered` if the agent reads it at its next step, `queued` if it gets it in a further turn before the
    verdict, or `refused`. If the spawn fails first, `show` and `wait` list the message as not delivered.
    """
    if not text.strip():
        raise UsageError("the message is empty", f'Use `meridian spawn send {spawn_id} "TEXT"`.')
    if len(text) > _LONGEST:
        raise UsageError(f"a message holds at most {_LONGEST:,} characters", "Put it in a file, and send the path.")
    if relay.needed():
        return relay.ask(project, "spawn send", {"spawn_id": spawn_id, "text": text})
    spawn = reconcile.find(project, spawn_id)
    control.require_descendant(project, spawn)
    status, detail = control.send(project, spawn, text)
    return {"spawn_id": spawn.id, "status": status, "detail": detail}
