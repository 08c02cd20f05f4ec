"""GitHub Copilot's custom agents, with the tool names of its command line and of VS Code."""

import re

from meridian.catalog import tools
from meridian.catalog.frontmatter import Document
from meridian.catalog.profiles import ModelPolicy, Translation, as_written
from meridian.catalog.tools import Tools
from meridian.shapes import as_list
from meridian.text import some

# Claude Code's tools, and the names in Copilot that give them. A name is a group of tools, or one tool of a group.
_GIVEN_BY = {
    ("Read",): "read view readfile viewimage notebookread",
    ("Grep", "Glob"): "search usages grep glob textsearch filesearch listdirectory findtestfiles",
    ("Read", "Grep", "Glob"): "codebase",
    ("Edit", "Write"): "edit editfiles write multiedit createfile createdirectory create",
    ("NotebookEdit",): "editnotebook notebookedit",
    ("Bash",): "execute shell bash powershell terminal runcommands terminalcommand runinterminal",
    ("WebFetch", "WebSearch"): "web fetch webfetch websearch",
    ("Task",): "agent runsubagent task customagent",
    ("TodoWrite",): "todo todos todowrite",
}
_TOOLS = {name: ours for ours, names in _GIVEN_BY.items() for name in names.split()}
_GROUPS = ("read", "search", "edit", "execute", "web", "agent", "runcommands", "runtasks", "browser")
_CHANGING = ("Edit", "NotebookEdit", "Bash", "Task")


def translate(document: Document) -> Translation:
    named = _names(document, "tools", ",")
    only, unmatched = _tools(named) if "tools" in document.entries else ((), [])
    models = [model for name in _names(document, "model", "|,") if (model := _model(name))]
    agents = _names(document, "agents", ",")
    ours = document
    if "model" in document.entries:
        ours = ours.with_value("model", models[0] if models else "")
    if only and set(only).isdisjoint(_CHANGING) and "sandbox" not in document.entries:
        # Most of its models run on Codex, which has no lists of tools but does enforce this.
        ours = ours.with_value("sandbox", "read-only", at="tools")
    if servers := [tool for tool in only if tool.startswith("mcp__")]:
        ours = ours.with_value("mcp-tools", servers, at="tools")
    written = as_written(ours.without("tools", "agents", "agent"))
    lost = [document.at("tools", f"no tool here stands for {some(unmatched, 5)}")] if unmatched else []
    return written._replace(
        tools=Tools(only, written.tools.denied),
        subagents=tuple(agents) if "agents" in document.entries and "*" not in agents else None,
        # Copilot takes the first of the models that it has, or else the user's own.
        policies=tuple(ModelPolicy(model) for model in [*models[1:], ""]) if models else (),
        warnings=tuple(lost),
    )


def _names(document: Document, key: str, separators: str) -> list[str]:
    """The names in a list or in one string. Unlike ours, they may hold spaces."""
    value = document.value(key)
    items = [value] if isinstance(value, str) else as_list(value)
    if isinstance(value, dict) or not all(isinstance(item, str) for item in items):
        raise document.error(key, f"{key} must be a list of names", f"Write it as {key}: [first, second]")
    parts = (part.strip(" \n\"'[]") for item in items for part in re.split(f"[{separators}]", item))
    return [part for part in parts if part]


def _tools(named: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """The only tools allowed, and the names for which there is none."""
    if "*" in named:
        return (), []
    found = {name: _tool(name) for name in named}
    only = tuple(dict.fromkeys(tool for ours in found.values() for tool in ours))
    return only or tools.NONE, [name for name in found if not found[name]]


def _tool(name: str) -> tuple[str, ...]:
    group, _, member = name.rpartition("/")
    if not group or group.lower() in _GROUPS:
        # Our tools are coarser than the editor's, so a member that has none of its own gets its group's.
        is_of_group = member == "*" or group.lower() in ("read", "search", "edit", "execute")
        of_group = _TOOLS.get(group.lower(), ()) if is_of_group else ()
        return _TOOLS.get(re.sub(r"[-_]", "", member.lower()), of_group)
    # An extension of the editor is named PUBLISHER.NAME. Any other group is an MCP server.
    if group.lower() == "vscode" or (re.match(r"ms-|vscode|github\.", group) and "." in group):
        return ()
    server = re.sub(r"[^\w-]", "_", group)
    return (f"mcp__{server}__{member}",) if re.fullmatch(r"[\w-]+|\*", member) else ()


def _model(shown: str) -> str:
    """The id for a display name: `Claude Sonnet 4.5 (copilot)` is `claude-sonnet-4-5`. Empty for `Auto`."""
    name = "-".join(re.sub(r"\(.*?\)", "", shown).lower().split()).removeprefix("copilot/")
    if name.startswith("claude-"):
        return name.replace(".", "-")
    return "" if name in ("auto", "default", "inherit") else name
