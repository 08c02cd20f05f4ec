"""`meridian chat`."""

import os
import sys
from typing import Annotated, NamedTuple, NotRequired, TypedDict

from meridian import inputs, notice
from meridian.config.choices import Approval, Effort, Sandbox
from meridian.errors import MeridianError, UsageError
from meridian.ops._operation import operation
from meridian.records.spawn import Status
from meridian.schema import Arg, Duration
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


class Flags(NamedTuple):
    model: Annotated[str | None, Arg("A model that runs on the worker; else the embedded one", "-m --model")] = None
    agent: Annotated[str | None, Arg("A profile", "-a --agent")] = None
    work: Annotated[str | None, Arg("The work item; else the active one")] = None
    continue_from: Annotated[str | None, Arg("A conversation to go on with: c3, p7 or @latest", "--continue")] = None
    fork_from: Annotated[str | None, Arg("A conversation to copy and go on with", "--fork")] = None
    sandbox: Annotated[Sandbox | None, Arg("The permission level")] = None
    approval: Annotated[
        Approval | None, Arg("`confirm` asks before each change, and is used in a terminal if unset; `auto` does not")
    ] = None
    yolo: Annotated[bool, Arg("The same as --approval yolo")] = False
    budget: Annotated[int | None, Arg("The most tokens in any one request", low=512)] = None
    effort: Annotated[Effort | None, Arg("The reasoning effort")] = None
    autocompact: Annotated[int | None, Arg("Compact the context when this percentage is full", low=1, high=100)] = None
    timeout: Annotated[Duration | None, Arg("The time limit of each turn")] = None


class ChatOutcome(TypedDict):
    """How a task that was piped in ended."""

    spawn_id: str
    status: Status
    model: str
    duration_secs: float | None
    exit_code: int
    error: NotRequired[str]
    failure_detail: NotRequired[str]
    report: NotRequired[str]
    branch: NotRequired[str]


def _exit_code(result: ChatOutcome | None) -> int:
    return result["exit_code"] if result else 0


@operation("chat", text=lambda result: result.get("report", ""), exit_code=_exit_code)
def chat(project: Project, flags: Flags) -> ChatOutcome | None:
    """Talk to the worker in the terminal. Piped input is run as one task, and its report printed."""
    request = SpawnRequest(**flags._asdict())
    if request.continue_from and request.fork_from:
        raise UsageError("--continue and --fork exclude each other", "--fork leaves the old conversation as it is.")
    if not os.isatty(0):
        return _one_task(project, request._replace(prompt=inputs.stdin()))
    if not os.isatty(1):
        raise UsageError("a chat needs a terminal for its output", 'Or pipe a task in: echo "TASK" | meridian chat')
    from meridian.terminal import chat

    chat.run(project, request)
    return None


def _one_task(project: Project, request: SpawnRequest) -> ChatOutcome:
    from meridian.chat import starting
    from meridian.ops import _foreground
    from meridian.records.folder import Folder

    if not request.prompt.strip():
        raise UsageError("there is no terminal, and no task on stdin", 'Pipe one in: echo "TASK" | meridian chat')
    spawn, warnings = starting.start(project, request, attended=False)
    for warning in warnings:
        notice.warn(warning)
    ended = _foreground.attend(project, spawn.id, "normal" if sys.stderr.isatty() else "quiet")
    folder = Folder.of(project, spawn.id)
    for denial in folder.facts().denials:
        notice.warn(f"denied {denial}")
    if ended["status"] == "failed":
        cause = f"{spawn.id} failed ({ended.get('error')}): {ended.get('failure_detail')}"
        raise MeridianError(cause, f"See `meridian spawn log {spawn.id}`.")
    return {"spawn_id": spawn.id, **ended, "exit_code": ended["exit_code"] or 0}
