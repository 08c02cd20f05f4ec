"""`meridian web`."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated

from meridian.errors import missing_extra
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project


@operation("web")
def web(
    project: Project,
    port: Annotated[int, Arg("The port; 0 takes any free one", low=0, high=65535)] = 7676,
    host: Annotated[str, Arg("The address to listen on")] = "127.0.0.1",
    allowed_hosts: Annotated[Sequence[str], Arg("A further name by which clients reach it", "--allow-host")] = (),
) -> None:
    """Serve the web console and the REST API, until Ctrl-C.

    The token is MERIDIAN_WEB_TOKEN, or else is made and printed. Spawns go on when the server stops.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("web", "`meridian web`")
    from meridian.web import server

    server.serve(project, host, port, allowed_hosts)
