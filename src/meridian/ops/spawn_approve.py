"""Answer an attended agent."""

from typing import Annotated

from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import attending, reconcile, waiting
from meridian.store.project import Project


@operation("spawn approve", text=lambda result: f"{'Allowed' if result['allowed'] else 'Denied'} {result['tool']}.")
def approve(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn that asked", positional=True)],
    approval_id: Annotated[str | None, Arg("Which request; else its oldest", positional=True)] = None,
    allow: Annotated[bool, Arg("Allow the call; --deny refuses it", "--deny")] = True,
) -> Json:
    """Allow or deny a tool call that waits for approval."""
    if waiting.caller():
        raise MeridianError("an approval must come from a person, not from a spawn", "Ask the user to give it.")
    return attending.answer(project, reconcile.find(project, spawn_id), approval_id, allow)
