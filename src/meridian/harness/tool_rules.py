"""A spawn's level and its profile's rules, which name tools as Claude Code does, in the terms of another harness."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from meridian.harness.base import EDIT_TOOLS, READING_COMMANDS, Launch, ignored, tool_of

READING_SHELL = ("git status", "git diff", "git log", "git show", "ls", *READING_COMMANDS)
"""The commands that a read-only agent may run, where the harness cannot tell by itself which ones only read."""
_SYNONYMS = {"Task": "Agent", "MultiEdit": "Edit"}
# A harness that has no entry for one of these has no such tool, so denying it takes no rule.
_OPTIONAL = ("Agent", "AskUserQuestion", "NotebookEdit", "Skill", "TodoWrite", "WebFetch", "WebSearch", "Workflow")


class ToolRules(NamedTuple):
    denied_tools: list[str]
    """By the harness's own names."""
    only_commands: list[str] | None
    """The first words of the only shell commands that may run; None if any may."""
    denied_commands: list[str]
    """The first words of shell commands that may not run."""
    warnings: list[str]


def translate(
    harness: str, launch: Launch, names: Mapping[str, Sequence[str]], applies: Sequence[str] = ()
) -> ToolRules:
    """The rules for a harness whose own tools are `names`. `applies` are its further settings, as in `ignored`."""
    denied = {_SYNONYMS.get(rule, rule) for rule in launch.disallowed_tools}
    if launch.tools:
        denied |= names.keys() - {_SYNONYMS.get(tool_of(rule), tool_of(rule)) for rule in launch.tools}
    if not launch.may_write:
        denied.update(EDIT_TOOLS)
    limits = [*launch.limited_tools, *(rule for rule in launch.tools if tool_of(rule) not in launch.tools)]
    unknown = [rule for rule in launch.disallowed_tools if rule not in (*names, *_SYNONYMS, *_OPTIONAL)]
    unapplied = [rule for rule in dict.fromkeys([*limits, *unknown]) if not _first_words(rule)]
    applied = ("read_only", "tools", "disallowed_tools", "limited_tools", *applies)
    return ToolRules(
        denied_tools=[own for name in names if name in denied for own in names[name]],
        only_commands=[] if "Bash" in denied else _only_commands(launch, limits),
        denied_commands=_commands(launch.disallowed_tools),
        warnings=[f"{harness} cannot apply the tool rule {rule}" for rule in unapplied]
        + ignored(harness, launch, but=applied),
    )


def _only_commands(launch: Launch, limits: Sequence[str]) -> list[str] | None:
    if not launch.may_write:
        return list(READING_SHELL)
    if not any(tool_of(rule) == "Bash" for rule in limits):
        return None
    asking = ["meridian ask"] if launch.may_ask else []
    return list(dict.fromkeys([*_commands(limits), *asking]))


def _commands(rules: Sequence[str]) -> list[str]:
    return [words for rule in rules if (words := _first_words(rule))]


def _first_words(rule: str) -> str:
    """The command in a rule such as `Bash(git log *)`. Empty for other tools, and for a wildcard before the end."""
    found = re.fullmatch(r"Bash\(([^*(),]+?)[ :]?\*?\)", rule)
    return found[1].strip() if found else ""
