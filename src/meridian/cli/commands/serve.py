"""`meridian serve`."""

import os

from meridian.ops._operation import operation
from meridian.store.project import Project


@operation("serve")
def serve(project: Project) -> None:
    """Offer Meridian's commands as MCP tools, on stdin and stdout, until stdin closes."""
    # Keep FastMCP from reading the project's `.env` as it is imported. That file is not for it, and may not parse.
    inherited = dict(os.environ)
    os.environ["FASTMCP_ENV_FILE"] = os.devnull
    from meridian.mcp import server

    # Put the environment back as it was, since spawns inherit it.
    del os.environ["FASTMCP_ENV_FILE"]
    os.environ.update(inherited)
    server.serve(project)
