"""List the machines that are on offer."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from meridian.config.choices import Level
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import table


class Node(TypedDict):
    name: str
    labels: Sequence[str]
    repos: Sequence[str]
    slots: int
    max_sandbox: Level
    running: int


class NodeList(TypedDict):
    nodes: list[Node]


def _text(result: NodeList) -> str:
    rows = [
        (
            each["name"],
            ",".join(each["labels"]),
            f"{each['running']}/{each['slots']} busy",
            each["max_sandbox"],
            ",".join(each["repos"]),
        )
        for each in result["nodes"]
    ]
    return table(rows) or "No nodes. Start one with `meridian node --server ADDRESS --label NAME --repo GIT_URL`."


@operation("nodes", text=_text)
def nodes(
    project: Project,
    server: Annotated[str | None, Arg("The Temporal server, as HOST:PORT; else cluster.server", local=True)] = None,
) -> NodeList:
    """List the machines that `spawn --on LABEL` can use."""
    import asyncio

    from meridian.spawn.starting import remote

    settings = remote.configured(project, "listing nodes", server)
    from meridian.cluster import directory

    found: list[Node] = [
        {
            "name": offer.name,
            "labels": offer.labels,
            "repos": offer.repos,
            "slots": offer.slots,
            "max_sandbox": offer.max_sandbox,
            "running": offer.running,
        }
        for offer in asyncio.run(directory.listing(settings))
    ]
    return {"nodes": found}
