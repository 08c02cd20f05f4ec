"""Whether a call is allowed, needs approval or is denied."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from meridian.config import settings
from meridian.errors import MeridianError, suggest
from meridian.shapes import Json, as_text
from meridian.text import one_line
from meridian.worker.tools import mcp, paths
from meridian.worker.tools.ask import ask
from meridian.worker.tools.base import Denied, Tool, ToolContext

# Profiles name tools as Claude Code does.
_CLAUDE_NAMES = {
    "Read": ("read_file",),
    "Write": ("write_file",),
    "Edit": ("edit_file",),
    "MultiEdit": ("edit_file",),
    "Bash": ("run_command", "git_*", "get_diagnostics"),
    "Grep": ("search_code", "find_*", "search_memory"),
    "Glob": ("list_directory",),
    "LS": ("list_directory",),
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "Task": ("delegate",),
    "Agent": ("delegate",),
    "Skill": ("load_skill",),
}


class Rule(NamedTuple):
    """A rule such as `Bash(git diff*)`: the tools that it is about, and a pattern for what they are called on."""

    text: str
    tools: Sequence[str]
    subject: str
    """A pattern for the call's command, path or address; empty for any."""

    def applies_to(self, tool: str) -> bool:
        return any(fnmatchcase(tool, each) or tool.startswith(f"{each}__") for each in self.tools)

    def matches(self, subject: str) -> bool:
        if self.subject.startswith("domain:"):
            return fnmatchcase(_host(subject), self.subject.removeprefix("domain:").lower())
        return not self.subject or fnmatchcase(subject, self.subject)


def parse(text: str) -> Rule:
    """Parse `TOOL` or `TOOL(PATTERN)`. The tool may have our name for it or Claude Code's."""
    match = re.fullmatch(r"\s*([\w*-]+)\s*(?:\((.*)\))?\s*", text, re.S)
    if not match:
        raise MeridianError(f"'{one_line(text)}' is not a rule on tools", "Write it as TOOL or TOOL(PATTERN).")
    tools = next((ours for name, ours in _CLAUDE_NAMES.items() if name.lower() == match[1].lower()), (match[1],))
    subject = re.sub(r":\*$", "*", match[2] or "").removeprefix("./")
    return Rule(text, tools, subject)


def _host(address: str) -> str:
    """The host that an address names; empty if it is no address."""
    try:
        return (urlsplit(address.strip()).hostname or "").rstrip(".")
    except ValueError:
        return ""


class Rules:
    """The rules in force for one worker, from config, its profile and its permission level."""

    def __init__(self, context: ToolContext, known: Sequence[str]) -> None:
        self._tool_context = context
        options = context.options
        self._allow = _parse_checked(context.settings.allow, known)
        self._ask = _parse_checked(_from_every_file(context, "ask"), known)
        self._deny = [*_parse_checked(_from_every_file(context, "deny"), known), *map(parse, options.disallowed_tool)]
        self._only = [parse(text) for text in options.tool]
        self._limited = [parse(text) for text in options.limited_tool]
        self._only_mcp = [
            parse(name if name.startswith(mcp.PREFIX) else f"{mcp.PREFIX}*{name}") for name in options.mcp_tool
        ]

    def could_permit(self, tool: Tool) -> bool:
        """Whether any call of the tool could go ahead. If none could, the model is not offered it."""
        options, allowlist = self._tool_context.options, self._allowlist(tool)
        if self._is_barred_as_read_only(tool):
            return False
        if any(rule.applies_to(tool.name) and not rule.subject for rule in self._deny):
            return False
        if allowlist and not any(rule.applies_to(tool.name) for rule in allowlist):
            return False
        may_consent = (
            options.attended or options.approval == "yolo" or any(r.applies_to(tool.name) for r in self._allow)
        )
        return tool.effect != "commit" or may_consent

    def enforce(self, tool: Tool, call_id: str, arguments: Json) -> None:
        """Raise Denied unless the call may run, asking for approval if need be.

        Deny wins over ask, and ask over allow.
        """
        options = self._tool_context.options
        subjects = self._subjects(tool, arguments)
        allowlist = self._allowlist(tool)
        if self._is_barred_as_read_only(tool):
            raise Denied("this spawn is read-only", "Describe the change in your report.")
        if rule := _first_match(self._deny, tool, subjects):
            raise Denied(f"the rule '{rule.text}' denies it", "Do the task without it, or say what you need.")
        if allowlist and not _covers(allowlist, tool, subjects):
            allowed = ", ".join(rule.text for rule in allowlist)
            raise Denied(f"this agent may use only: {allowed}", "Do the task with those, or say what you need.")
        asks_by_default = tool.effect == "commit" or (options.approval == "confirm" and tool.effect != "read")
        asks = _first_match(self._ask, tool, subjects) or (asks_by_default and not _covers(self._allow, tool, subjects))
        if asks and options.approval != "yolo":
            self._get_approval(tool, call_id, arguments)

    def is_unrestricted(self, tool: str, path: str) -> bool:
        """Whether no rule would deny or question a call of that tool on that path."""
        against = [rule for rule in self._deny + self._ask if rule.applies_to(tool)]
        only = [rule for rule in self._only or self._limited if rule.applies_to(tool)]
        if not (against or only):
            return True
        name = self._tool_context.name_of(paths.resolve(self._tool_context, path))
        is_allowed = not only or any(rule.matches(name) for rule in only)
        return is_allowed and not any(rule.matches(name) for rule in against)

    def _get_approval(self, tool: Tool, call_id: str, arguments: Json) -> None:
        if not self._tool_context.channel.attended:
            raise Denied("it needs approval, and nobody is there to give it", "Do without it, or say what you need.")
        if not self._tool_context.channel.approve(call_id, tool.name, arguments):
            raise Denied("the user said no", "Do not try it another way; ask what they want.")

    def _is_barred_as_read_only(self, tool: Tool) -> bool:
        """Whether the tool changes things although the spawn is read-only.

        An MCP tool changes things elsewhere, not our files, so a read-only profile may still allow it by name.
        """
        is_named = any(rule.applies_to(tool.name) for rule in self._only_mcp)
        return self._tool_context.options.sandbox == "read-only" and tool.effect in ("write", "commit") and not is_named

    def _allowlist(self, tool: Tool) -> list[Rule]:
        """The rules of which a call of this tool must match one; empty if there is no such limit."""
        if tool is ask:
            return []
        if tool.name.startswith(mcp.PREFIX) and self._only_mcp:
            return self._only + self._only_mcp
        return self._only or [rule for rule in self._limited if rule.applies_to(tool.name)]

    def _subjects(self, tool: Tool, arguments: Json) -> list[str]:
        """What rules' patterns are matched against: each part of a command, or the real path, or the first argument."""
        if tool.name == "run_command":
            pieces = re.split(r"\$\(|(?<![<>])&(?!>)|[;|\n`()]", arguments["command"])
            return [" ".join(piece.split()) for piece in pieces if piece.strip()] or [""]
        if path := as_text(arguments.get("path")):
            return [self._tool_context.name_of(paths.resolve(self._tool_context, path))]
        return [as_text(next(iter(arguments.values()), ""))]


def _first_match(rules: list[Rule], tool: Tool, subjects: list[str]) -> Rule | None:
    return next((rule for rule in rules if rule.applies_to(tool.name) and any(map(rule.matches, subjects))), None)


def _covers(rules: list[Rule], tool: Tool, subjects: list[str]) -> bool:
    """Whether the rules match every subject of a call.

    A rule for `git diff*` must not let `git diff; rm x` or `git diff > x` through.
    """
    if tool.name == "run_command" and any(re.search(r">(?!&\d|\s*/dev/null)", each) for each in subjects):
        rules = [rule for rule in rules if rule.subject in ("", "*") or ">" in rule.subject]
    return all(_first_match(rules, tool, [subject]) for subject in subjects)


def _from_every_file(context: ToolContext, key: str) -> list[str]:
    """The rules under a key in all config files together, so that a project's file cannot lift the user's."""
    return [rule for value in settings.stored(context.project) if value.keys == ("worker", key) for rule in value.value]


def _parse_checked(texts: Iterable[str], known: Sequence[str]) -> list[Rule]:
    """Parse rules, and refuse one that names no tool: a misspelt rule would silently restrict nothing."""
    rules = [parse(text) for text in texts]
    for rule in rules:
        if not any(map(rule.applies_to, known)) and not rule.tools[0].startswith(mcp.PREFIX):
            raise MeridianError(f"the rule '{rule.text}' under [worker] names no tool", suggest(rule.tools[0], known))
    return rules
