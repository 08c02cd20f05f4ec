"""The six parts of a request, and each one's share of it."""

from typing import NamedTuple

_CHARACTERS_PER_TOKEN = 2.5
_LONGEST_RESULT = 30_000


class Zones(NamedTuple):
    """In tokens. The task is never cut: beyond its share it takes from the retrieved code, and then from history."""

    system: int
    task: int
    plan: int
    retrieved: int
    history: int
    latest: int

    @property
    def result_characters(self) -> int:
        return min(max(characters(self.latest), 400), _LONGEST_RESULT)


def divide(limit: int) -> Zones:
    return Zones(*(limit * percent // 100 for percent in (25, 15, 5, 10, 20, 25)))


def characters(tokens: int) -> int:
    return int(tokens * _CHARACTERS_PER_TOKEN)
