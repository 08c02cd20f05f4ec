"""List the machines that are on offer."""

from typing import Annotated

from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project
from meridian.text import table


def _text(result: Json) -> str:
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
) -> Json:
    """List the machines that `spawn --on LABEL` can use."""
    import asyncio

    from meridian.spawn import remote

    settings = remote.configured(project, "listing nodes", server)
    from meridian.cluster import directory

    return {"nodes": [offer._asdict() for offer in asyncio.run(directory.listing(settings))]}
