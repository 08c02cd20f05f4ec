"""Start a turn of a conversation, and choose its model."""

import os

from meridian.catalog import profiles
from meridian.config import settings
from meridian.config.sections import defaults, primary
from meridian.errors import MeridianError, NotFound, UsageError
from meridian.records import history, sessions
from meridian.records.spawn import Spawn
from meridian.spawn import prompt
from meridian.spawn.admission import admit, continuation, lineage, route
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import reconcile
from meridian.spawn.starting import launch
from meridian.store.project import Project

WORKER_COMMANDS = {"/compact": "Shrink the model's context", "/summary": "Summarize the conversation"}
"""The slash commands that the worker itself carries out, in the terminal, the console or an editor."""


def start(project: Project, request: SpawnRequest, *, attended: bool = True, briefing: str = "") -> launch.Started:
    """Start a turn as a spawn. `briefing` goes at the end of the worker's instructions."""
    request = request._replace(
        continue_from=request.continue_from and latest(project, request.continue_from).id,
        fork_from=request.fork_from and latest(project, request.fork_from).id,
    )
    earlier = continuation.source(project, request)
    said = request.prompt.rstrip()
    errand = said if said in WORKER_COMMANDS else ""
    has_session = earlier and earlier.harness == "worker" and earlier.harness_session_id
    if errand and not has_session:
        raise UsageError("nothing has been said in this conversation yet", "Say something first.")
    if request.model or not (earlier and earlier.harness == "worker"):
        request = request._replace(model=worker_model(project, request.model, request.agent))
    request = request._replace(passthrough_args=[f"--errand={errand[1:]}"] if errand else ())
    role = Role(kind="chat", attended=attended)
    if _is_taking_over(project):
        request, role = request._replace(on=""), role._replace(in_place=True, exempt=True)
    admitted = admit.admit(project, request, role)
    return launch.start_admitted(project, admitted._replace(system=prompt.join(admitted.system, briefing)))


def _is_taking_over(project: Project) -> bool:
    """Whether this chat is the screen of `spawn attach`, whose spawn holds the worktree and checks the work."""
    above = lineage.parent(project).plan
    return above is not None and above.is_attached and above.targets[0].adapter == "worker"


def latest(project: Project, reference: str) -> Spawn:
    """The latest turn of the conversation that `c3`, `p7` or `@latest` names."""
    where = {"chat_id": [reference]} if sessions.is_chat_id(reference) else {}
    if where or reference == "@latest":
        if not (found := history.select(project, 1, history.END, kind=["chat"], **where)):
            raise NotFound(f"there is no conversation {reference} here", "See `meridian session list`.")
        reference = found[0].id
    spawn = continuation.find(project, reference)
    if not spawn.harness_session_id:
        return spawn
    newest = history.select(project, 1, harness_session_id=[spawn.harness_session_id])[0]
    return reconcile.find(project, newest.id)


def worker_model(project: Project, named: str | None, agent: str | None = None) -> str:
    """The model named, else the first configured one that runs on the worker, else the embedded one."""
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
    return route.usual_harness(project, model)
