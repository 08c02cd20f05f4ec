"""Learn from failures."""

import json
from typing import Annotated, Literal, TypedDict

from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.spawn.running import relay
from meridian.store.project import Project


class EvolveResult(TypedDict):
    """The spawn that was started, and the failed spawns that it reads."""

    spawn_id: str | None
    status: Literal[Status, "no_failures"]
    failures: list[str]


def _text(result: EvolveResult) -> str:
    return json.dumps(result) if result["spawn_id"] else "No spawn has failed, so there is nothing to learn from."


@operation("evolve", text=_text, relayed=True)
def evolve(
    project: Project,
    model: Annotated[str | None, Arg("The model that reads the failures", "-m --model")] = None,
    limit: Annotated[int, Arg("How many of the latest failures to read", low=1, high=100)] = 20,
) -> EvolveResult:
    """Have an agent read recent failures, and propose changes to profiles and skills on a branch.

    `meridian spawn wait ID` gives its reasons, `spawn diff ID` the changes, and `spawn merge ID` accepts them.
    """
    if relay.needed():
        return relay.ask(project, "evolve", {"model": model, "limit": limit})
    from meridian import evolve as program
    from meridian.spawn.admission import admit
    from meridian.spawn.starting import launch

    if not (failures := history.select(project, limit, status=["failed"], kind=["child"])):
        return {"spawn_id": None, "status": "no_failures", "failures": []}
    request = program.request(program.brief(project, failures), model)
    admit.admit(project, request, program.AGENT)
    spawn = launch.start(project, request, program.PROGRAM).spawn
    return {"spawn_id": spawn.id, "status": spawn.status, "failures": [each.id for each in failures]}
