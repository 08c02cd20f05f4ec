"""The tools of configured MCP servers. The client is asynchronous, so it lives on a thread of its own."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from meridian import schema
from meridian.config import settings
from meridian.config.sections.mcp_servers import Entry
from meridian.errors import MeridianError
from meridian.llm.types import ToolSpec
from meridian.process import sandbox
from meridian.shapes import Json, as_object, parse_object
from meridian.text import one_line
from meridian.worker import task
from meridian.worker.tools.base import Result, Tool, ToolContext

if TYPE_CHECKING:
    import mcp_types
    from anyio.from_thread import BlockingPortal
    from fastmcp import Client

PREFIX = "mcp__"


def is_for_coding(tools: Iterable[ToolSpec]) -> bool:
    """Whether any tool is one of ours. An agent with only MCP servers' tools does not work on the project's code."""
    return any(not tool.name.startswith(PREFIX) for tool in tools)


def connect_all(context: ToolContext) -> list[Tool]:
    """Connect to every configured server and return their tools.

    One that does not start gets a notice and is skipped.
    """
    # A chat names servers of its own, and null for one that it has turned off. They may hold secrets.
    given = parse_object(os.environ.pop("MERIDIAN_CHAT_SERVERS", ""))
    names = [name for name in settings.entry_names(context.project, Entry) if name not in given]
    entries = {name: settings.entry(context.project, Entry, name) for name in names}
    entries |= {name: Entry(**server["entry"]) for name, server in given.items() if server}
    if not entries:
        return []
    from anyio.from_thread import start_blocking_portal

    portal = context.cleanup.enter_context(start_blocking_portal())
    tools: list[Tool] = []
    for name, entry in entries.items():
        try:
            client = _client(context, entry or Entry(), as_object(given.get(name)).get("headers"))
            context.cleanup.enter_context(portal.wrap_async_context_manager(client))
            tools += (_tool(portal, client, name, listed) for listed in portal.call(client.list_tools))
        except Exception as error:  # The client passes on whatever its transport raises.
            context.channel.notice(f"[mcp_servers.{name}] did not start: {one_line(str(error), 300)}")
    return tools


def _client(context: ToolContext, entry: Entry, headers: dict[str, str] | None) -> "Client[Any]":
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport, StreamableHttpTransport

    if bool(entry.command) == bool(entry.url):
        raise MeridianError("it needs either `command` or `url`.", "Set one of the two.")
    if entry.url and entry.token_env and not os.environ.get(entry.token_env):
        raise MeridianError(f"{entry.token_env} is not set.", "Put the server's token in it where Meridian starts.")
    if entry.url:
        transport = StreamableHttpTransport(entry.url, headers, auth=os.environ.get(entry.token_env) or None)
    else:
        env = {name: os.environ[name] for name in entry.pass_env if name in os.environ} | (entry.env or {})
        argv = list(entry.command)
        if policy := sandbox.Policy.handed():
            argv, env = sandbox.wrap(argv, policy), {**policy.variables, **env}
        transport = StdioTransport(argv[0], argv[1:], env, str(context.root), keep_alive=False)
    seconds = schema.seconds(entry.timeout) or None
    return Client(transport, timeout=seconds, init_timeout=seconds)


def _tool(portal: "BlockingPortal", client: "Client[Any]", server: str, listed: "mcp_types.Tool") -> Tool:
    """Wrap a server's tool as one of ours."""

    def run(context: ToolContext, arguments: Json) -> Result:
        try:
            answer = portal.call(client.call_tool_mcp, listed.name, arguments)
        except Exception as error:
            raise MeridianError(f"the MCP server {server} failed: {error}", "Try once more, or do without.") from None
        texts = (block.text if block.type == "text" else f"[{block.type}, not shown]" for block in answer.content)
        return Result("\n".join(texts) or str(answer.structured_content or "[no output]"), answer.is_error)

    # Model servers take only these characters, and at most 64 of them.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{PREFIX}{server}__{listed.name}")[:64]
    spec = ToolSpec(name, one_line(listed.description or "", 600), listed.input_schema)
    only_reads = listed.annotations and listed.annotations.read_only_hint
    cues = "|".join(sorted(task.words(f"{server} {listed.name}")))
    return Tool(spec, "read" if only_reads else "write", run, cues=cues)
