"""Start a spawn."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired, TypedDict

from meridian import inputs
from meridian.config.choices import Approval
from meridian.config.spawn_options import THE_CONTINUED
from meridian.errors import UsageError
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.spawn import Status
from meridian.schema import Arg, Duration
from meridian.shapes import Json, as_text
from meridian.spawn import prompt
from meridian.spawn.admission import admit, route
from meridian.spawn.request import SpawnRequest
from meridian.spawn.running import relay
from meridian.spawn.starting import launch
from meridian.store.project import Project

_BACKGROUND = Arg("Return at once", "--foreground", flag_help="Wait for the spawn to end, and print its report")


class StartedSpawn(TypedDict):
    """A new spawn. The keys from `duration_secs` on come only from a run in the foreground."""

    spawn_id: str
    status: Status
    model: str
    warning: NotRequired[str]
    forked_from: NotRequired[str]
    context_from_resolved: NotRequired[list[str]]
    duration_secs: NotRequired[float | None]
    exit_code: NotRequired[int | None]
    error: NotRequired[str]
    failure_detail: NotRequired[str]
    question: NotRequired[str]
    report: NotRequired[str]
    branch: NotRequired[str]


class DryRun(TypedDict):
    """What would run, and who would pay."""

    status: Literal["dry-run"]
    model: str
    harness_id: str
    account: str
    sandbox: str
    agent: str | None
    agent_path: str | None
    composed_prompt: str
    cli_command: Sequence[str]
    skills: NotRequired[list[str]]
    skill_paths: NotRequired[list[str]]
    reference_files: NotRequired[Sequence[str]]
    template_vars: NotRequired[dict[str, str]]
    checks: NotRequired[Sequence[str]]
    task_dir: NotRequired[str]
    warning: NotRequired[str]


def _exit_code(result: StartedSpawn | DryRun) -> int:
    return result.get("exit_code") or 0


@operation("spawn", tool="spawn_create", exit_code=_exit_code, relayed=True)
def create(
    project: Project,
    request: SpawnRequest,
    background: Annotated[bool, _BACKGROUND] = True,
    detached: Annotated[bool, Arg("Return at once, which is the default", "--background --bg", local=True)] = False,
    session: Annotated[Json | None, Arg("A session to go on with: harness_session_id, continue_fork", "-")] = None,
    verbose: Annotated[bool, Arg("With --foreground: print the transcript to stderr")] = False,
    stream: Annotated[bool, Arg("With --foreground: print the harness's raw output to stderr")] = False,
    quiet: Annotated[bool, Arg("With --foreground: print no progress")] = False,
) -> StartedSpawn | DryRun:
    """Start an agent on a task, and return its id at once.

    `meridian spawn wait ID` then gives its outcome and report.
    """
    request = _with_session(complete(project, request), session or {})
    if request.fork_from == THE_CONTINUED:
        if not request.continue_from:
            raise UsageError("--fork needs a value", "Name the spawn to copy, such as --fork p3.")
        request = request._replace(continue_from=None, fork_from=request.continue_from)
    if request.dry_run:
        return _dry_run(project, request)
    started = _relay(project, request) if relay.needed() else _start(project, request)
    if background or detached:
        return started
    from meridian import notice
    from meridian.ops import _foreground

    # The result has the warning too, but a person should not learn of it only after the run.
    if "warning" in started and not quiet and sys.stderr.isatty():
        notice.warn(started["warning"])
    level = _foreground.verbosity(project, quiet, verbose, stream)
    return {**started, **_foreground.attend(project, started["spawn_id"], level)}


@operation("spawn continue", tool="spawn_continue", exit_code=_exit_code)
def continue_(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn to go on with", positional=True)],
    prompt: Annotated[str, Arg("What to do next; - reads stdin", "-p --prompt", positional=True, stdin=True)],
    model: Annotated[str | None, Arg("Another model", "-m --model")] = None,
    agent: Annotated[str | None, Arg("Another profile", "-a --agent")] = None,
    skills: Annotated[Sequence[str], Arg("Skills to add", "-s --skills")] = (),
    fork: Annotated[bool, Arg("Work in a copy of the session")] = False,
    dry_run: Annotated[bool, Arg("Show what would run")] = False,
    timeout: Annotated[Duration | None, Arg("The time limit of the whole run")] = None,
    background: Annotated[bool, _BACKGROUND] = True,
    passthrough_args: Annotated[Sequence[str], Arg("Raw arguments for the harness", "--")] = (),
    approval: Annotated[Approval | None, Arg("How permission is granted")] = None,
) -> StartedSpawn | DryRun:
    """Give a finished spawn's session a further task, as a new spawn."""
    request = SpawnRequest(
        prompt=prompt,
        model=model,
        agent=agent,
        skills=skills,
        continue_from=None if fork else spawn_id,
        fork_from=spawn_id if fork else None,
        dry_run=dry_run,
        timeout=timeout,
        passthrough_args=passthrough_args,
        approval=approval,
    )
    return create(project, request, background)


def complete(project: Project, request: SpawnRequest) -> SpawnRequest:
    """A request as the user gave it, with its prompt file read."""
    if request.pick and not request.race:
        raise UsageError("--pick chooses among the entrants of a race", "Add --race MODEL, or leave it out.")
    return _with_prompt(project, request)


def _with_prompt(project: Project, request: SpawnRequest) -> SpawnRequest:
    """The request with its prompt file read into `prompt`."""
    if request.prompt and request.prompt_file:
        raise UsageError("there are two prompts", "Give either -p or --prompt-file. -f adds a file to a prompt.")
    if (name := request.prompt_file) is None:
        return request
    if name == "-":
        return request._replace(prompt=inputs.stdin(), prompt_file=None)
    with open(prompt.existing(project, name), "rb") as file:
        return request._replace(prompt=inputs.read(file, name), prompt_file=None)


def _with_session(request: SpawnRequest, session: Json) -> SpawnRequest:
    """The request with `continue_from` or `fork_from` taken from `session`, the object that old MCP clients send."""
    reference = as_text(session.get("harness_session_id"))
    if not reference:
        return request
    if session.get("continue_fork"):
        return request._replace(fork_from=reference)
    return request._replace(continue_from=reference)


def _start(project: Project, request: SpawnRequest) -> StartedSpawn:
    spawn, warnings = launch.start(project, request)
    result: StartedSpawn = {"spawn_id": spawn.id, "status": spawn.status, "model": spawn.model}
    if warnings:
        result["warning"] = "; ".join(warnings)
    if request.fork_from and spawn.continues:
        result["forked_from"] = spawn.continues
    if request.context_from:
        result["context_from_resolved"] = [history.find(project, each).id for each in request.context_from]
    return result


def _relay(project: Project, request: SpawnRequest) -> StartedSpawn:
    # The supervisor reads paths from the agent's own folder, and also knows the work item's.
    if str(project.cwd) != os.environ.get("MERIDIAN_TASK_DIR"):
        task_dir = str(project.cwd / os.path.expanduser(request.task_dir)) if request.task_dir else None
        files = [str(prompt.existing(project, name, task_dir)) for name in request.files]
        request = request._replace(files=files, task_dir=task_dir)
    request = request._replace(
        approval="yolo" if request.yolo else request.approval,
    )
    return relay.ask(project, "spawn", request.arguments())


def _dry_run(project: Project, request: SpawnRequest) -> DryRun:
    admitted = admit.admit(project, request)
    planned, params = admitted.plan, admitted.params
    target = planned.targets[0]
    result: DryRun = {
        "status": "dry-run",
        "model": target.model,
        "harness_id": target.harness,
        "account": route.account(project, target),
        "sandbox": planned.launch.sandbox,
        "agent": admitted.record["agent"],
        "agent_path": params["agent_path"],
        "composed_prompt": prompt.join(admitted.system, admitted.prompt),
        "cli_command": planned.command(target, admitted.system).argv,
    }
    if params["skill_paths"]:
        result["skills"] = list(params["skill_paths"])
        result["skill_paths"] = list(params["skill_paths"].values())
    if params["reference_files"]:
        result["reference_files"] = params["reference_files"]
    if params["template_vars"]:
        result["template_vars"] = params["template_vars"]
    if planned.checks.commands:
        result["checks"] = planned.checks.commands
    if planned.options.task_dir:
        result["task_dir"] = planned.options.task_dir
    if admitted.warnings:
        result["warning"] = "; ".join(admitted.warnings)
    return result
