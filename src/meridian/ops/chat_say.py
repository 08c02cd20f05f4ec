"""One turn of a conversation with the worker. The terminal chat, the web console and editors all start theirs here."""

from typing import Annotated

from meridian.config.choices import Approval, Sandbox
from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project


@operation("chat say")
def say(
    project: Project,
    text: Annotated[str, Arg("What you say; - reads stdin", positional=True, stdin=True)],
    continue_from: Annotated[str | None, Arg("The conversation's latest spawn; else a new one", "--continue")] = None,
    model: Annotated[str | None, Arg("A model that runs on the worker", "-m --model")] = None,
    agent: Annotated[str | None, Arg("A profile", "-a --agent")] = None,
    sandbox: Annotated[Sandbox | None, Arg("The permission level")] = None,
    approval: Annotated[Approval | None, Arg("`confirm` asks before every edit and command")] = None,
    budget: Annotated[int | None, Arg("The most tokens in any one request", low=512)] = None,
    work: Annotated[str | None, Arg("The work item")] = None,
) -> Json:
    """Say one thing to the worker, as a spawn that may ask for approval, and return its id at once."""
    from meridian.spawn import launch

    request = SpawnRequest(
        prompt=text,
        continue_from=continue_from,
        model=None if continue_from and not model else worker_model(project, model),
        agent=agent,
        sandbox=sandbox,
        approval=approval,
        budget=budget,
        work=work,
    )
    spawn, warnings = launch.start(project, request, Role(kind="chat", attended=True))
    return {"spawn_id": spawn.id, "status": spawn.status, "model": spawn.model, "warnings": warnings}


def worker_model(project: Project, named: str | None) -> str:
    """The model named, else the configured one if it runs on the worker, else the embedded one."""
    from meridian.catalog import models
    from meridian.config import settings
    from meridian.config.sections import defaults, primary
    from meridian.spawn import route

    configured = settings.read(project, primary.Settings).model, settings.read(project, defaults.Settings).model
    for model in [named] if named else filter(None, configured):
        if (harness := route.harness_for(project, models.expand(project, model))) == "worker":
            return model
        if named:
            raise MeridianError(
                f"'{named}' runs on {harness}, and a chat talks to the worker",
                "Name a model such as local, ollama:NAME or api:NAME.",
            )
    return "local"
