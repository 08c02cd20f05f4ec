"""`meridian acp`."""

from typing import Annotated, NamedTuple

from meridian.config.choices import Approval, Effort, Sandbox
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project


class Flags(NamedTuple):
    model: Annotated[str | None, Arg("A model that runs on the worker; else the embedded one", "-m --model")] = None
    agent: Annotated[str | None, Arg("A profile", "-a --agent")] = None
    sandbox: Annotated[Sandbox | None, Arg("The permission level")] = None
    approval: Annotated[
        Approval | None, Arg("`confirm` asks before each change, and is used if unset; `auto` does not")
    ] = None
    budget: Annotated[int | None, Arg("The most tokens in any one request", low=512)] = None
    effort: Annotated[Effort | None, Arg("The reasoning effort")] = None


@operation("acp")
def acp(project: Project, flags: Flags) -> None:
    """Serve the worker to an editor, by the Agent Client Protocol on stdin and stdout, until stdin closes."""
    from meridian.acp import server

    server.serve(SpawnRequest(**flags._asdict()))
