"""Choose which tools to offer. Each one costs tokens in every request, and gives a small model a way to go wrong."""

import re
from collections.abc import Mapping, Sequence

from meridian.worker.tiers import SMALL, Tier
from meridian.worker.tools.ask import ask
from meridian.worker.tools.base import Tool
from meridian.worker.tools.registry import FIRST_FIVE

_UNRELIABLE = 0.4


def choose(tools: Sequence[Tool], tier: Tier, task: str, rates: Mapping[str, float]) -> list[Tool]:
    """The first five and `ask`, then those that the task hints at, then those that this model has used best."""

    def is_cued(tool: Tool) -> bool:
        return bool(tool.cues and re.search(tool.cues, task, re.I))

    def is_worthwhile(tool: Tool) -> bool:
        is_reliable = rates.get(tool.name, 1) >= _UNRELIABLE
        if tier is SMALL:
            return is_cued(tool) and is_reliable
        return is_cued(tool) or is_reliable

    # A profile that allows none of the five has made the choice itself, and has nothing else to work with.
    if not any(tool in FIRST_FIVE for tool in tools):
        return [tool for tool in tools if tool is not ask]
    extras = [tool for tool in tools if tool not in (*FIRST_FIVE, ask) and is_worthwhile(tool)]
    extras.sort(key=lambda tool: (not is_cued(tool), -rates.get(tool.name, 1)))
    chosen = [*FIRST_FIVE, ask, *extras[: tier.extra_tools]]
    return [tool for tool in tools if tool in chosen]
