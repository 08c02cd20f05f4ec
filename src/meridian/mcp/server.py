"""The server, on stdio."""

from fastmcp import FastMCP

from meridian import __version__
from meridian.mcp.reports import Reports
from meridian.mcp.tools import tools
from meridian.store.project import Project

_INSTRUCTIONS = (
    "Delegate to other coding agents: spawn_create returns an id at once, and spawn_wait gives outcomes and reports. "
    "Start independent spawns first, then wait once. Spawns go on if a wait times out, so wait again. "
    "Where a message names `meridian spawn show`, use the tool spawn_show, and so on; else run that command. "
    "A tool's repo_root names another project's folder."
)


def serve(project: Project) -> None:
    server = FastMCP("meridian", _INSTRUCTIONS, version=__version__, tools=tools(project), providers=[Reports(project)])
    # Without its banner, FastMCP also does not ask PyPI for updates.
    server.run("stdio", show_banner=False, log_level="WARNING")
