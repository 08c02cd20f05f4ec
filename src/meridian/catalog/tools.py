"""A profile's lists of tools, from any of the forms in use, under Claude Code's names."""

import re

from meridian.catalog.frontmatter import Document, plain_key
from meridian.shapes import as_list, as_object
from meridian.text import one_line

_KNOWN = "Agent Bash Edit Glob Grep MultiEdit NotebookEdit Read Skill Task TodoWrite WebFetch WebSearch Write"
_NAMES = {name.lower(): name for name in _KNOWN.split()} | {"patch": "Edit", "shell": "Bash"}
_ALLOWING = ("true", "yes", "on", "allow", "")
_DENYING = ("false", "no", "off", "deny", "ask")  # A spawn has nobody to ask.
_EVERYTHING = ("*", "all", "inherit")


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


def limits(document: Document) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The only tools allowed, empty if there is no such limit, and the tools denied."""
    key = "tools" if "tools" in document.entries else "allowed-tools"
    entry = document.entries.get(plain_key(key))
    switches = as_object(entry.value) if entry else {}
    allowed, denied = _switches(document, key, switches) if switches else (names(document, key), ())
    if any(name.lower() in _EVERYTHING for name in allowed):
        allowed = ()
    return _canonical(allowed), _canonical((*denied, *names(document, "disallowed-tools")))


def _switches(document: Document, key: str, switches: dict[str, object]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The allowed and the denied tools, from a map of names to true or false."""
    for name, state in switches.items():
        if not isinstance(state, str) or state.lower() not in _ALLOWING + _DENYING:
            raise document.error(key, f"{key}.{name} must be true or false", "Write a pattern as Bash(git *): true")
    on = tuple(name for name, state in switches.items() if str(state).lower() in _ALLOWING)
    off = tuple(name for name in switches if name not in on)
    if "*" in off and on:
        return on, tuple(name for name in off if name != "*")
    if "*" in off:
        return (), tuple(_KNOWN.split())
    # A map that turns some tools off leaves on those that it does not name, as in OpenCode.
    if off:
        return (), off
    return on, ()


def _canonical(tools: tuple[str, ...]) -> tuple[str, ...]:
    """The tools without repeats, and with known names spelt as Claude Code spells them."""
    parts = (tool.partition("(") for tool in tools)
    return tuple(dict.fromkeys(_NAMES.get(plain_key(name), name) + bracket + rest for name, bracket, rest in parts))
