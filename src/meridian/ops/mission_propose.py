"""Propose a follow-up task."""

from typing import Annotated

from meridian.mission.summary import Proposal
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.spawn.running import relay
from meridian.store.project import Project


class ProposedTask(Proposal):
    mission_id: str


def _text(result: ProposedTask) -> str:
    return f"Proposed {result['id']} for {result['mission_id']}. It runs only if someone adds it to the plan."


@operation("mission propose", text=_text, relayed=True)
def propose(
    project: Project,
    text: Annotated[str, Arg("What the new task is to do; - reads stdin", positional=True, stdin=True)],
    mission_id: Annotated[
        str | None, Arg("The mission; by default the one that the caller is a task of", "--mission")
    ] = None,
) -> ProposedTask:
    """Propose a follow-up task. The mission's report and the inbox list it, and `mission edit` can add it."""
    if relay.needed():
        return relay.ask(project, "mission propose", {"text": text, "mission_id": mission_id})
    from meridian.mission import proposals, record

    mission = record.find(project, mission_id)
    return {"mission_id": mission.id, **proposals.add(mission, text)}
