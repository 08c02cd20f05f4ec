"""A profile's lists of tools, from any of the forms in use, under Claude Code's names."""

import re
from typing import NamedTuple

from meridian.catalog.frontmatter import Document, plain_key
from meridian.shapes import as_list, as_object
from meridian.text import one_line

_KNOWN = "Agent Bash Edit Glob Grep MultiEdit NotebookEdit Read Skill Task TodoWrite WebFetch WebSearch Write"
_RARER = "AskUserQuestion LSP SendMessage TaskCreate TaskGet TaskList TaskUpdate ToolSearch Workflow"
_NAMES = {name.lower(): name for name in f"{_KNOWN} {_RARER}".split()} | {"patch": "Edit", "shell": "Bash"}
_ALLOWING = ("true", "yes", "on", "allow", "")
_DENYING = ("false", "no", "off", "deny", "ask")  # A spawn has nobody to ask.
_EVERYTHING = ("*", "all", "inherit")
NONE = ("none",)
"""The only tools of an agent that is to have none. An empty list would set no limit."""


class Tools(NamedTuple):
    """What a profile says about tools."""

    only: tuple[str, ...] = ()
    """If not empty, the only tools allowed."""
    denied: tuple[str, ...] = ()
    approved: tuple[str, ...] = ()
    """These need no approval, and others remain. A tool that is named only with patterns is held to them."""

    @property
    def has_none_built_in(self) -> bool:
        """Whether the agent is left with none of the tools that harnesses come with."""
        allowed = {tool.partition("(")[0] for tool in self.only} or set(_KNOWN.split())
        return allowed.difference(self.denied).isdisjoint(_NAMES.values())

    @property
    def can_spawn(self) -> bool:
        """Whether the agent has a shell in which it may run `meridian spawn`."""
        if "Bash" in self.denied or (self.only and not any(tool.startswith("Bash") for tool in self.only)):
            return False
        shell = [tool for tool in (*self.only, *self.approved) if tool.partition("(")[0] == "Bash"]
        return not shell or any(re.match(r"Bash($|\(meridian[ :](\*|spawn))", tool) for tool in shell)


def names(document: Document, key: str) -> tuple[str, ...]:
    """The names under a key: a list, or one string with commas or spaces between them.

    `Bash(git diff:*)` is one name.
    """
    entry = document.entries.get(plain_key(key))
    value = entry.value if entry else ""
    items = [value] if isinstance(value, str) else as_list(value)
    if isinstance(value, dict) or not all(isinstance(item, str) for item in items):
        raise document.error(key, f"{key} must be a list of names", f"Write it as {key}: [first, second]")
    # A flow list splits at the comma in `Bash(a, b)`, so its items are joined and split again.
    words = re.findall(r"[^\s,;()]+(?:\((?:[^()]|\([^()]*\))*\))?|[()]", ", ".join(items))
    if any(_is_stray_syntax(word) for word in words):
        cause = f"{key} cannot be read as a list of names: {one_line(', '.join(items), 60)}"
        raise document.error(key, cause, f"Write it as {key}: [first, second]")
    return tuple(dict.fromkeys(word.strip("\"'") for word in words))


def _is_stray_syntax(word: str) -> bool:
    """Whether a word is an unmatched bracket or a piece of YAML, and so shows that the list is malformed."""
    return word in ("(", ")") or word[0] in "[{-&" or word.endswith(":") or bool(re.fullmatch(r"\*[A-Za-z]\w*", word))


def limits(document: Document) -> Tools:
    key = "tools" if "tools" in document.entries else "allowed-tools"
    entry = document.entries.get(plain_key(key))
    switches = as_object(entry.value) if entry else {}
    allowed, denied = _switches(document, key, switches) if switches else (names(document, key), ())
    if any(name.lower() in _EVERYTHING for name in allowed):
        allowed = ()
    denied = (*denied, *names(document, "disallowed-tools"))
    return Tools(canonical(allowed), canonical(denied), canonical(names(document, "approved-tools")))


def is_allowing(document: Document, key: str, name: str, state: object) -> bool:
    """Whether a tool's state in a map, such as `true` or `deny`, allows it."""
    if not isinstance(state, str) or state.lower() not in _ALLOWING + _DENYING:
        raise document.error(key, f"{key}.{name} must be true or false", "Write a pattern as Bash(git *): true")
    return state.lower() in _ALLOWING


def _switches(document: Document, key: str, switches: dict[str, object]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The allowed and the denied tools, from a map of names to true or false."""
    on = tuple(name for name, state in switches.items() if is_allowing(document, key, name, state))
    off = tuple(name for name in switches if name not in on)
    if "*" in off and on:
        return on, tuple(name for name in off if name != "*")
    if "*" in off:
        return (), tuple(_KNOWN.split())
    # A map that turns some tools off leaves on those that it does not name, as in OpenCode.
    if off:
        return (), off
    return on, ()


def canonical(tools: tuple[str, ...]) -> tuple[str, ...]:
    """The tools without repeats, and with known names spelt as Claude Code spells them."""
    parts = (tool.partition("(") for tool in tools)
    return tuple(dict.fromkeys(_NAMES.get(plain_key(name), name) + bracket + rest for name, bracket, rest in parts))
