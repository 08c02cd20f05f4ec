"""The chat's commands that show or change a setting. Each takes the rest of the line, and returns what to print."""

import re
import shlex
from collections.abc import Callable, Sequence

from meridian import schema
from meridian.chat.conversation import Conversation, Server, recent_chats
from meridian.chat.starting import WORKER_COMMANDS
from meridian.config import settings
from meridian.config.sections import mcp_servers
from meridian.errors import UsageError, unknown
from meridian.ops import _titles
from meridian.spawn.admission import route
from meridian.spawn.request import SpawnRequest
from meridian.text import money, table

_MOST_LISTED = 15
HELP = {
    "/model [NAME]": "Show or change the model",
    "/mcp": "List the MCP servers",
    "/mcp add NAME COMMAND|URL": "Add one, for this chat",
    "/mcp on|off NAME": "Turn one on or off",
    "/budget [TOKENS]": "Show use, or cap each request",
    "/approval [confirm|auto]": "Ask before each change, or do not",
    **WORKER_COMMANDS,
    "/history": "List earlier conversations",
    "/resume ID": "Go on with one",
    "/new": "Start a new one",
    "/help": "Show this",
    "/exit": "Leave; so does Ctrl-D",
}
NAMES = list(dict.fromkeys(usage.split()[0] for usage in HELP))
KEYS = "Ctrl-C interrupts. Typing while the agent works steers it. Alt-Enter starts a new line. Up and Ctrl-R recall."


def model(conversation: Conversation, name: str) -> str:
    if name:
        conversation.use_model(name)
    project, chosen = conversation.project, conversation.settings.model
    return f"Model: {chosen}\nPaid by: {route.account(project, route.resolve(project, chosen))}"


def budget(conversation: Conversation, tokens: str) -> str:
    if tokens:
        field = next(each for each in schema.fields(SpawnRequest) if each.name == "budget")
        digits = re.sub(r"(?<=\d)[,_](?=\d{3})", "", tokens)  # As in 8,000.
        digits = re.sub(r"(?i)(?<=\d)k$", "000", digits)  # As in 8k.
        cap = schema.check(field, schema.from_text(field, digits, "/budget"), "/budget")
        conversation.settings = conversation.settings._replace(budget=cap)
    spawns = [turn.spawn for turn in conversation.past()]
    cap = conversation.settings.budget
    read = sum(each.input_tokens or 0 for each in spawns)
    written = sum(each.output_tokens or 0 for each in spawns)
    cost = sum(each.total_cost_usd or 0 for each in spawns)
    limit = f"{cap:,} tokens a request" if cap else "the model's own context"
    text = f"Budget: {limit}\nUsed: {read:,} tokens in, {written:,} out"
    return f"{text}, {money(cost, sum(each.unpriced for each in spawns))}" if cost else text


def approval(conversation: Conversation, name: str) -> str:
    if name:
        conversation.use_approval(name)
    text = f"Approval: {conversation.settings.approval}"
    if conversation.allowed:
        text += f"\nAlways allowed: {', '.join(sorted(conversation.allowed))}"
    return text


def mcp(conversation: Conversation, line: str) -> str:
    configured = settings.entry_names(conversation.project, mcp_servers.Entry)
    _change_servers(conversation.servers, configured, line)
    return _servers_text(conversation, configured)


def _change_servers(own: dict[str, Server | None], configured: Sequence[str], line: str) -> None:
    """Apply a form of /mcp to the conversation's own servers, where None turns a configured one off."""
    match _words(line):
        case [] | ["list"]:
            pass
        case ["add", name, first, *rest]:
            own[name] = Server(url=first) if re.match("https?://", first) and not rest else Server([first, *rest])
        case ["off", name] if name in configured:
            own[name] = None
        case ["off", name] if name in own:
            del own[name]
        case ["on", name] if name in configured or name in own:
            if not own.get(name):
                own.pop(name, None)
        case ["on" | "off", name]:
            raise unknown("MCP server", name, [*configured, *own])
        case _:
            raise UsageError("that is not a form of /mcp", "Use /mcp, /mcp add NAME COMMAND|URL or /mcp on|off NAME.")


def _servers_text(conversation: Conversation, configured: Sequence[str]) -> str:
    project, own = conversation.project, conversation.servers
    servers = {
        name: own[name] if name in own else settings.entry(project, mcp_servers.Entry, name)
        for name in [*configured, *own]
    }
    rows = (
        (name, "on", each.url or shlex.join(each.command)) if each else (name, "off", "")
        for name, each in servers.items()
    )
    return table(rows) or "No MCP servers. Add one with /mcp add, or under [mcp_servers.NAME] in config.toml."


def history(conversation: Conversation, _: str) -> str:
    project = conversation.project
    found = recent_chats(project)
    rows = table(
        (each.id, (each.turns[-1].started_at or "")[:10], _titles.of(project, each.turns[0]))
        for each in reversed(found[:_MOST_LISTED])
    )
    return f"{rows}\n/resume ID goes on with one." if found else "No conversations yet."


SETTINGS: dict[str, Callable[[Conversation, str], str]] = {
    "/model": model,
    "/budget": budget,
    "/approval": approval,
    "/mcp": mcp,
    "/history": history,
}


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UsageError(f"the line cannot be read: {error}", "Correct its quotes.") from None
