"""Start a spawn."""

import sys
from collections.abc import Sequence
from typing import Annotated

from meridian import inputs
from meridian.config.choices import Approval
from meridian.errors import UsageError
from meridian.ops._operation import operation
from meridian.records import history
from meridian.schema import Arg, Duration
from meridian.shapes import Json, as_text
from meridian.spawn import admit, launch, prompt, relay, route
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


def _exit_code(result: Json) -> int:
    return result.get("exit_code") or 0


@operation("spawn", tool="spawn_create", exit_code=_exit_code, relayed=True)
def create(
    project: Project,
    request: SpawnRequest,
    background: Annotated[bool, Arg("Return at once; --foreground waits for the report", "--foreground")] = True,
    detached: Annotated[bool, Arg("Return at once, which is the default", "--background --bg", local=True)] = False,
    session: Annotated[Json | None, Arg("A session to go on with: harness_session_id, continue_fork", "-")] = None,
    verbose: Annotated[bool, Arg("With --foreground: print the transcript to stderr")] = False,
    stream: Annotated[bool, Arg("With --foreground: print the harness's raw output to stderr")] = False,
    quiet: Annotated[bool, Arg("With --foreground: print no progress")] = False,
) -> Json:
    """Start an agent on a task, and return its id at once.

    `meridian spawn wait ID` then gives its outcome and report.
    """
    request = _with_prompt(project, request)
    if reference := as_text((session or {}).get("harness_session_id")):
        request = request._replace(
            **{"fork_from" if (session or {}).get("continue_fork") else "continue_from": reference}
        )
    if request.dry_run:
        return _dry_run(project, request)
    result = _relay(project, request) if relay.needed() else _start(project, request)
    if background or detached:
        return result
    from meridian import notice
    from meridian.ops import _foreground

    # The result has it too, but a person should not learn of it only after the run.
    if result.get("warning") and not quiet and sys.stderr.isatty():
        notice.warn(result["warning"])
    return result | _foreground.attend(
        project, result["spawn_id"], _foreground.verbosity(project, quiet, verbose, stream)
    )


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
    timeout: Annotated[Duration | None, Arg("The limit on the whole run")] = None,
    background: Annotated[bool, Arg("Return at once; --foreground waits for the report", "--foreground")] = True,
    passthrough_args: Annotated[Sequence[str], Arg("Raw arguments for the harness", "--")] = (),
    approval: Annotated[Approval | None, Arg("How permission is granted")] = None,
) -> Json:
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


def _with_prompt(project: Project, request: SpawnRequest) -> SpawnRequest:
    if request.prompt and request.prompt_file:
        raise UsageError("there are two prompts", "Give either -p or --prompt-file. -f adds a file to a prompt.")
    if (name := request.prompt_file) is None:
        return request
    if name == "-":
        return request._replace(prompt=inputs.stdin(), prompt_file=None)
    with open(prompt.existing(project, name), "rb") as file:
        return request._replace(prompt=inputs.read(file, name), prompt_file=None)


def _start(project: Project, request: SpawnRequest) -> Json:
    spawn, warnings = launch.start(project, request)
    extras = {
        "warning": "; ".join(warnings),
        "forked_from": request.fork_from and spawn.continues,
        "context_from_resolved": [history.find(project, each).id for each in request.context_from],
    }
    return {"spawn_id": spawn.id, "status": spawn.status, "model": spawn.model} | {k: v for k, v in extras.items() if v}


def _relay(project: Project, request: SpawnRequest) -> Json:
    request = request._replace(
        files=[str(prompt.existing(project, name)) for name in request.files],
        approval="yolo" if request.yolo else request.approval,
    )
    return relay.ask(project, "spawn", request.arguments())


def _dry_run(project: Project, request: SpawnRequest) -> Json:
    admitted = admit.admit(project, request)
    planned, params = admitted.plan, admitted.params
    extras = {
        "skills": list(params["skill_paths"]),
        "skill_paths": list(params["skill_paths"].values()),
        "reference_files": params["reference_files"],
        "template_vars": params["template_vars"],
        "checks": planned.checks.commands,
        "warning": "; ".join(admitted.warnings),
    }
    return {
        "status": "dry-run",
        "model": planned.targets[0].model,
        "harness_id": planned.targets[0].harness,
        "account": route.account(project, planned.targets[0]),
        "sandbox": planned.launch.sandbox,
        "agent": admitted.record["agent"],
        "agent_path": params["agent_path"],
        "composed_prompt": prompt.join(admitted.system, admitted.prompt),
        "cli_command": planned.command(planned.targets[0], admitted.system).argv,
    } | {key: value for key, value in extras.items() if value}
