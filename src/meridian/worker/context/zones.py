"""The six parts of a request, and each one's share of it."""

from typing import NamedTuple

from meridian.llm.tokens import estimate

_CHARACTERS_PER_TOKEN = 2.5
_LONGEST_RESULT = 10_000


class Zones(NamedTuple):
    """The tokens that each part of a request may use.

    The task is never cut: beyond its share it takes from the retrieved code, and then from history.
    """

    system: int
    task: int
    plan: int
    retrieved: int
    history: int
    latest: int

    def for_each_result(self, results: int) -> int:
        """How many tokens each result of a step may have, given how many results it has."""
        return max(min(self.latest, _LONGEST_RESULT) // results, 120)


def divide(limit: int) -> Zones:
    """Share a limit out among the zones."""

    def percent(share: int) -> int:
        return limit * share // 100

    return Zones(
        system=percent(25),
        task=percent(15),
        plan=percent(5),
        retrieved=percent(10),
        history=percent(20),
        latest=percent(25),
    )


def characters(tokens: int) -> int:
    """About how many characters make that many tokens, in text that is not yet known."""
    return int(tokens * _CHARACTERS_PER_TOKEN)


def characters_that_fit(text: str, tokens: int) -> int:
    """About how many characters of this text make that many tokens: a digit costs thrice what a letter does."""
    sample = text[: tokens * 4]
    cost = estimate(sample)
    return len(text) if cost <= tokens else len(sample) * tokens // cost
