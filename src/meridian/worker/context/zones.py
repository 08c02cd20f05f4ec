"""The six parts of a request, and each one's share of it."""

from typing import NamedTuple

from meridian.llm.tokens import estimate

_CHARACTERS_PER_TOKEN = 2.5
_LONGEST_RESULT = 10_000


class Zones(NamedTuple):
    """In tokens. The task is never cut: beyond its share it takes from the retrieved code, and then from history."""

    system: int
    task: int
    plan: int
    retrieved: int
    history: int
    latest: int

    def for_each_result(self, results: int) -> int:
        return max(min(self.latest, _LONGEST_RESULT) // results, 120)


def divide(limit: int) -> Zones:
    return Zones(*(limit * percent // 100 for percent in (25, 15, 5, 10, 20, 25)))


def characters(tokens: int) -> int:
    return int(tokens * _CHARACTERS_PER_TOKEN)


def fitting(text: str, tokens: int) -> int:
    """About how many characters of this text make that many tokens: a digit costs thrice what a letter does."""
    sample = text[: tokens * 4]
    cost = estimate(sample)
    return len(text) if cost <= tokens else len(sample) * tokens // cost
