"""Read a spawn's transcript."""

from collections.abc import Iterator
from typing import Annotated, TypedDict

from meridian.ops._operation import operation
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.spawn.output import transcript
from meridian.spawn.running import reconcile, waiting
from meridian.store.project import Project
from meridian.text import cut_middle

_LONGEST_MESSAGE = 4000


class Message(TypedDict):
    role: str
    content: str


class NumberedMessage(TypedDict):
    index: int
    role: str
    content: str


class SpawnLog(TypedDict):
    """Some of a spawn's messages. `showing` gives their numbers, such as 3-5."""

    spawn_id: str
    messages: list[NumberedMessage]
    showing: str
    total_messages: int


class NewMessages(TypedDict):
    """What a spawn that is being followed has added."""

    spawn_id: str
    messages: list[Message]


def _text(result: SpawnLog | NewMessages) -> str:
    lines = [f"[{each['role']}] {cut_middle(each['content'].strip(), _LONGEST_MESSAGE)}" for each in result["messages"]]
    if "total_messages" in result and len(lines) < result["total_messages"]:
        lines.insert(0, f"(messages {result['showing']} of {result['total_messages']}; -n 0 shows all)")
    return "\n".join(lines) or "No messages yet."


@operation("spawn log", text=_text, tool="spawn_log")
def log(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn", positional=True)],
    last: Annotated[int, Arg("How many of the latest messages; 0 for all", "-n --last", low=0)] = 3,
    offset: Annotated[int, Arg("Leave out this many of the latest first", low=0)] = 0,
    follow: Annotated[
        bool, Arg("Print all, and go on until the spawn ends; with --json, in lines", "-f --follow", local=True)
    ] = False,
) -> SpawnLog | Iterator[NewMessages]:
    """Show what was said and done in a spawn."""
    spawn = reconcile.find(project, spawn_id)
    if follow:
        return _follow(project, spawn)
    messages = transcript.messages(project, spawn)
    end = max(0, len(messages) - offset)
    start = max(0, end - last) if last else 0
    return {
        "spawn_id": spawn.id,
        "messages": [
            {"index": i + 1, "role": messages[i].role, "content": messages[i].text} for i in range(start, end)
        ],
        "showing": f"{start + 1}-{end}" if end else "0-0",
        "total_messages": len(messages),
    }


def _follow(project: Project, spawn: Spawn) -> Iterator[NewMessages]:
    follower = transcript.Follower(project)
    while True:
        fresh: list[Message] = [{"role": each.role, "content": each.text} for each in follower.fresh(spawn)]
        if fresh:
            yield {"spawn_id": spawn.id, "messages": fresh}
        if spawn.done:
            return
        spawn = waiting.wait(project, [spawn], 0.5)[0]
