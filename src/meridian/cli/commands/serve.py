"""`meridian serve`."""

import os

from meridian.ops._operation import operation
from meridian.store.project import Project


@operation("serve")
def serve(project: Project) -> None:
    """Serve MCP on stdin and stdout, until stdin closes."""
    # As it is imported, FastMCP would read the project's `.env`, which is not meant for it and may not even parse.
    inherited = dict(os.environ)
    os.environ["FASTMCP_ENV_FILE"] = os.devnull
    from meridian.mcp import server

    # Spawns get this process's environment.
    del os.environ["FASTMCP_ENV_FILE"]
    os.environ.update(inherited)
    server.serve(project)
