"""Answer an attended agent."""

from typing import Annotated

from meridian.errors import MeridianError
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.running import attending, reconcile, waiting
from meridian.spawn.running.attending import AnsweredRequest
from meridian.store.project import Project


def _text(result: AnsweredRequest) -> str:
    return f"Allowed {result['tool']}." if result["allowed"] else f"Denied {result['tool']}."


@operation("spawn approve", text=_text)
def approve(
    project: Project,
    spawn_id: Annotated[str, Arg("The spawn that asked", positional=True)],
    approval_id: Annotated[str | None, Arg("Which request; else its oldest", positional=True)] = None,
    allow: Annotated[bool, Arg("Allow the call", "--deny", flag_help="Refuse the call instead")] = True,
    seen: Annotated[str | None, Arg("Refuse unless the request has this stamp, from the overview", "-")] = None,
) -> AnsweredRequest:
    """Allow or deny a tool call that waits for approval."""
    if waiting.caller():
        raise MeridianError("an approval must come from a person, not from a spawn", "Ask the user to give it.")
    return attending.answer(project, reconcile.find(project, spawn_id), approval_id, allow, seen)
