"""The primary session, which is what `meridian` opens with no command."""

import os
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NotRequired, TypedDict

from meridian import notice
from meridian.cli.parse import PACKAGES, PRIMARY, spellings
from meridian.config.choices import Approval, Effort, Sandbox
from meridian.errors import UsageError
from meridian.ops import _operation
from meridian.records.spawn import Status
from meridian.schema import Arg, Duration, fields
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.spawn.admission.compose import Admitted


class Flags(NamedTuple):
    model: Annotated[str | None, Arg("A model or an alias", "-m --model")] = None
    harness: Annotated[str | None, Arg("claude, codex or opencode; `meridian codex` is short for --harness codex")] = (
        None
    )
    agent: Annotated[str | None, Arg("A profile; else the orchestrator's", "-a --agent")] = None
    work: Annotated[str | None, Arg("The work item; else the active one")] = None
    continue_from: Annotated[str | None, Arg("A session to go on with: c3, p3 or @latest", "--continue")] = None
    fork_from: Annotated[str | None, Arg("A session to copy and go on with", "--fork")] = None
    sandbox: Annotated[Sandbox | None, Arg("The permission level, which no spawn of it can exceed")] = None
    approval: Annotated[Approval | None, Arg("`confirm` asks before every change; `yolo` is full access")] = None
    yolo: Annotated[bool, Arg("The same as --approval yolo")] = False
    effort: Annotated[Effort | None, Arg("The reasoning effort")] = None
    autocompact: Annotated[int | None, Arg("Compact the context when this percentage is full", low=1, high=100)] = None
    timeout: Annotated[Duration | None, Arg("End the session, and its spawns, after this long")] = None
    passthrough_args: Annotated[Sequence[str], Arg("Raw arguments for the harness", "--")] = ()
    task_dir: Annotated[str | None, Arg("The folder to work in; else the work item's", shown="DIR")] = None
    prompt_file: Annotated[str | None, Arg("A file that holds the first message", shown="FILE")] = None
    context_from: Annotated[Sequence[str], Arg("A session or a spawn to be told about", "--from", shown="REF")] = ()


class EndedSession(TypedDict):
    """A primary session that has ended. `running` lists the spawns of it that have not."""

    spawn_id: str
    chat_id: str | None
    harness_session_id: str | None
    status: Status
    failure_detail: str | None
    exit_code: int
    running: list[str]


class EndedChat(TypedDict):
    status: Literal["ended"]
    exit_code: int


class SessionDryRun(TypedDict):
    """What would run. A session with the worker has only the keys that are required."""

    status: Literal["dry-run"]
    exit_code: int
    model: str | None
    harness_id: str
    agent: str | None
    cli_command: Sequence[str]
    composed_prompt: str
    account: NotRequired[str]
    sandbox: NotRequired[str]
    agent_path: NotRequired[str | None]
    skills: NotRequired[list[str]]
    warning: NotRequired[str | None]


def _text(result: EndedSession | EndedChat | SessionDryRun) -> str:
    if result["status"] == "dry-run":
        return _dry_run_text(result)
    if result["status"] == "ended":
        return ""
    how = "ended" if result["status"] == "succeeded" else f"ended ({result['failure_detail'] or result['status']})"
    text = f"Session {result['chat_id']} {how}."
    if result["harness_session_id"]:
        text += f" `meridian --continue {result['chat_id']}` goes on with it."
    if running := " ".join(result["running"]):
        text += f"\nStill running: {running}. See `meridian context`."
    return text


def _dry_run_text(result: SessionDryRun) -> str:
    values = {
        "Harness": result["harness_id"],
        "Model": None if result["model"] == result["harness_id"] else result["model"],
        "Agent": result["agent"],
        "Sandbox": result.get("sandbox"),
        "Paid by": result.get("account"),
        "Command": shlex.join(part if len(part) < 200 else part[:60] + "…" for part in result["cli_command"]),
    }
    text = "\n".join(f"{label}: {value}" for label, value in values.items() if value)
    return f"{text}\n\nPrompt:\n{result['composed_prompt']}" if result["composed_prompt"] else text


@_operation.operation(PRIMARY, text=_text, exit_code=lambda result: result["exit_code"])
def primary(
    project: Project,
    flags: Flags,
    dry_run: Annotated[bool, Arg("Show the command and prompt, and who would pay")] = False,
) -> EndedSession | EndedChat | SessionDryRun:
    """Talk to an orchestrator that delegates to the team, in Claude Code, Codex or OpenCode."""
    from meridian.ops import context
    from meridian.ops import spawn as spawn_operation
    from meridian.spawn.primary import prepare

    if not dry_run:
        _require_person()
    if flags.prompt_file == "-" and not dry_run:
        raise UsageError("--prompt-file cannot read stdin, which the session needs", "Name a file.")
    request = spawn_operation.complete(project, SpawnRequest(**flags._asdict()))
    before = prepare.earlier_spawn(project, request)
    request = prepare.complete(project, request, before)
    if request.harness == "worker":
        return _chat(project, flags, request, dry_run)
    admitted = prepare.admit_session(project, request, before)
    admitted = prepare.add_context(project, admitted, context.text(context.gather(project, admitted.record["work_id"])))
    for warning in admitted.warnings:
        notice.warn(warning)
    if dry_run:
        return _dry_run(project, admitted)
    from meridian.spawn.primary import session
    from meridian.spawn.running import reconcile

    spawn, exit_code = session.run(project, admitted, before)
    return {
        "spawn_id": spawn.id,
        "chat_id": spawn.chat_id,
        "harness_session_id": spawn.harness_session_id or None,
        "status": spawn.status,
        "failure_detail": spawn.detail,
        "exit_code": exit_code,
        "running": [child.id for child in reversed(reconcile.active(project, parent_id=[spawn.id]))],
    }


def _require_person() -> None:
    in_spawn = bool(os.environ.get("MERIDIAN_SPAWN_ID"))
    if in_spawn or not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            f"`meridian` alone opens a session for a person, {'not a spawn' if in_spawn else 'and needs a terminal'}",
            'To delegate, run `meridian spawn -p "TASK"`, then `meridian spawn wait`. `meridian context` shows the '
            "state of the work, and `meridian --help` every command.",
        )


def _dry_run(project: Project, admitted: "Admitted") -> SessionDryRun:
    from meridian.spawn.admission import route
    from meridian.spawn.primary import prepare

    planned, target = admitted.plan, admitted.plan.targets[0]
    return {
        "status": "dry-run",
        "exit_code": 0,
        "model": target.model,
        "harness_id": target.harness,
        "account": route.account(project, target),
        "sandbox": planned.launch.sandbox,
        "agent": admitted.record["agent"],
        "agent_path": admitted.params["agent_path"],
        "skills": list(admitted.params["skill_paths"]),
        "composed_prompt": admitted.system,
        "cli_command": prepare.command(planned, admitted.system, prepare.locator(project, planned)).argv,
        "warning": "; ".join(admitted.warnings) or None,
    }


def _chat(project: Project, flags: Flags, request: SpawnRequest, dry_run: bool) -> EndedChat | SessionDryRun:
    """Run `meridian chat` as the session, since the worker has no screen of its own."""
    chat = _operation.find("chat", PACKAGES)
    assert chat
    taken = {field.name: field for field in chat.fields}
    for field in fields(Flags):
        if getattr(flags, field.name) and field.name not in (*taken, "harness"):
            raise UsageError(f"{spellings(field)[-1]} does not apply to `meridian chat`", "Leave it out.")
    arguments = {name: value for name, value in request.arguments().items() if name in taken}
    if not dry_run:
        result = chat.call(project, arguments)
        return {"status": "ended", "exit_code": chat.exit_code(result) if chat.exit_code else 0}
    command = ["meridian", "chat"]
    for name, value in arguments.items():
        flag = spellings(taken[name])[-1]
        command.append(flag if value is True else f"{flag}={value}")
    return {
        "status": "dry-run",
        "exit_code": 0,
        "model": request.model,
        "harness_id": "worker",
        "agent": request.agent,
        "composed_prompt": _chat_instructions(project, request),
        "cli_command": command,
    }


def _chat_instructions(project: Project, request: SpawnRequest) -> str:
    """What the chat's first turn would be told, apart from the person's own words."""
    from meridian.chat import starting
    from meridian.spawn.admission import admit
    from meridian.spawn.request import Role

    model = starting.worker_model(project, request.model, request.agent)
    first_turn = SpawnRequest(prompt="Hello", model=model, agent=request.agent, work=request.work)
    return admit.admit(project, first_turn, Role(kind="chat", attended=True)).system
