"""Rules that allow or deny one tool each, as mars and OpenCode write them, turned into a profile's lists."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.catalog.tools import NONE, Tools

EVERY_TOOL = "*"


class Rule(NamedTuple):
    tool: str
    """By Claude Code's name, or `EVERY_TOOL`."""
    pattern: str
    """Empty if the rule is about the whole tool."""
    allows: bool

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool


def combine(rules: Sequence[Rule]) -> Tools:
    """Tools that no rule names remain, unless every tool is denied. Of two rules on a whole tool, the later wins.

    A tool with allowed patterns is held to them, unless it is also allowed whole.
    """
    whole = {rule.tool: rule.allows for rule in rules if not rule.pattern}
    others_remain = whole.pop(EVERY_TOOL, True)
    exceptions = [rule for rule in rules if rule.pattern and rule.allows]
    limited = {rule.tool for rule in exceptions}
    approved = tuple(dict.fromkeys([*(tool for tool in whole if whole[tool]), *map(str, exceptions)]))
    denied = [tool for tool in whole if not whole[tool] and tool not in limited]
    denied += (str(rule) for rule in rules if rule.pattern and not rule.allows)
    return Tools(() if others_remain else approved or NONE, tuple(dict.fromkeys(denied)), approved)
