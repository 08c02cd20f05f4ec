"""Start one turn of a conversation with the worker."""

from typing import Annotated, NotRequired, TypedDict

from meridian.chat import starting
from meridian.config.choices import Approval, Sandbox
from meridian.ops._operation import operation
from meridian.records import conversations
from meridian.records.spawn import Status
from meridian.schema import Arg, Duration
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


class StartedTurn(TypedDict):
    spawn_id: str
    status: Status
    model: str
    session_id: str
    warning: NotRequired[str]


@operation("chat say", listed=False)
def say(
    project: Project,
    text: Annotated[str, Arg("What you say, or /compact or /summary; - reads stdin", positional=True, stdin=True)],
    continue_from: Annotated[str | None, Arg("A conversation to go on with: c3, p7 or @latest", "--continue")] = None,
    model: Annotated[str | None, Arg("A model that runs on the worker", "-m --model")] = None,
    agent: Annotated[str | None, Arg("A profile", "-a --agent")] = None,
    sandbox: Annotated[Sandbox | None, Arg("The permission level")] = None,
    approval: Annotated[Approval | None, Arg("`confirm` asks before every edit and command")] = None,
    budget: Annotated[int | None, Arg("The most tokens in any one request", low=512)] = None,
    work: Annotated[str | None, Arg("The work item")] = None,
    timeout: Annotated[Duration | None, Arg("The limit on this turn")] = None,
    attended: Annotated[bool, Arg("Wait for approvals", "--unattended", flag_help="Deny approvals at once")] = True,
) -> StartedTurn:
    """Say one thing to the worker, as a spawn that may ask for approval, and return its id at once."""
    request = SpawnRequest(
        prompt=text,
        continue_from=continue_from,
        model=model,
        agent=agent,
        sandbox=sandbox,
        approval=approval,
        budget=budget,
        work=work,
        timeout=timeout,
    )
    spawn, warnings = starting.start(project, request, attended=attended)
    session_id = conversations.find(project, spawn.id).id if continue_from else spawn.id
    started: StartedTurn = {
        "spawn_id": spawn.id,
        "status": spawn.status,
        "model": spawn.model,
        "session_id": session_id,
    }
    if warnings:
        started["warning"] = "; ".join(warnings)
    return started
