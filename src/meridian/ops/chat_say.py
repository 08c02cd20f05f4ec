"""One turn of a conversation with the worker. The terminal chat, the web console and editors all start theirs here."""

import os
from typing import TYPE_CHECKING, Annotated

from meridian.config.choices import Approval, Sandbox
from meridian.errors import MeridianError, NotFound, UsageError
from meridian.ops._operation import operation
from meridian.records import conversations, history, sessions
from meridian.records.spawn import Spawn
from meridian.schema import Arg, Duration
from meridian.shapes import Json
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.spawn.launch import Started

ERRANDS = {"/compact": "Shrink the model's context", "/summary": "Summarize the conversation"}
"""What a person can say on any surface that is a command to the worker, and not a message to its model."""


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
    attended: Annotated[bool, Arg("Wait for approvals; --unattended denies them at once", "--unattended")] = True,
) -> Json:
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
    spawn, warnings = start(project, request, attended=attended)
    session_id = conversations.find(project, spawn.id).id if continue_from else spawn.id
    started = {"spawn_id": spawn.id, "status": spawn.status, "model": spawn.model, "session_id": session_id}
    return started | ({"warning": "; ".join(warnings)} if warnings else {})


def start(project: Project, request: SpawnRequest, *, attended: bool = True, briefing: str = "") -> "Started":
    """`briefing` goes at the end of the worker's instructions."""
    from meridian.spawn import admit, continuation, launch, prompt

    request = request._replace(
        continue_from=request.continue_from and latest(project, request.continue_from).id,
        fork_from=request.fork_from and latest(project, request.fork_from).id,
    )
    earlier = continuation.source(project, request)
    errand = said if (said := request.prompt.rstrip()) in ERRANDS else ""
    has_session = earlier and earlier.harness == "worker" and earlier.harness_session_id
    if errand and not has_session:
        raise UsageError("nothing has been said in this conversation yet", "Say something first.")
    if request.model or not (earlier and earlier.harness == "worker"):
        request = request._replace(model=worker_model(project, request.model, request.agent))
    request = request._replace(passthrough_args=[f"--errand={errand[1:]}"] if errand else ())
    admitted = admit.admit(project, request, Role(kind="chat", attended=attended))
    return launch.start_admitted(project, admitted._replace(system=prompt.join(admitted.system, briefing)))


def latest(project: Project, reference: str) -> Spawn:
    """The latest turn of the conversation that `c3`, `p7` or `@latest` names."""
    from meridian.spawn import continuation, reconcile

    where = {"chat_id": [reference]} if sessions.is_chat_id(reference) else {}
    if where or reference == "@latest":
        if not (found := history.select(project, 1, history.END, kind=["chat"], **where)):
            raise NotFound(f"there is no conversation {reference} here", "See `meridian session list`.")
        reference = found[0].id
    spawn = continuation.find(project, reference)
    session = spawn.harness_session_id
    return reconcile.find(project, history.select(project, 1, harness_session_id=[session])[0].id) if session else spawn


def worker_model(project: Project, named: str | None, agent: str | None = None) -> str:
    """The model named, else the first configured one that runs on the worker, else the embedded one."""
    from meridian.catalog import profiles
    from meridian.config import settings
    from meridian.config.sections import defaults, primary

    if named and (harness := harness_of(project, named)) != "worker":
        raise MeridianError(
            f"'{named}' runs on {harness}, and a chat talks to the worker",
            "Name a model such as local, ollama:NAME or api:NAME.",
        )
    candidates = (
        named,
        os.environ.get("MERIDIAN_MODEL"),
        agent and profiles.load(project, agent).model,
        settings.read(project, primary.Settings).model,
        settings.read(project, defaults.Settings).model,
    )
    return next((model for model in candidates if model and harness_of(project, model) == "worker"), "local")


def harness_of(project: Project, model: str) -> str:
    from meridian.catalog import models
    from meridian.spawn import route

    return route.harness_for(project, models.expand(project, model))
