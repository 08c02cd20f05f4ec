"""`[mcp_servers.NAME]`: an MCP server whose tools the worker gets, as `mcp__NAME__TOOL`."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg, Duration


class Entry(NamedTuple):
    command: Annotated[tuple[str, ...], Arg("The program and its arguments, for a server on stdio", guarded=True)] = ()
    url: Annotated[str, Arg("The address of a server on HTTP", guarded=True)] = ""
    env: Annotated[dict[str, str] | None, Arg("Variables for the program, not for secrets", guarded=True)] = None
    pass_env: Annotated[tuple[str, ...], Arg("Variables that the program inherits from yours", guarded=True)] = ()
    token_env: Annotated[str, Arg("The variable that holds the bearer token for `url`", guarded=True)] = ""
    timeout: Annotated[Duration, Arg("The time limit of the server's start, and of each call")] = "2m"
