"""What whole trees of spawns have spent."""

from typing import NamedTuple

from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.store.project import Project

_PAGE = 500


class Spent(NamedTuple):
    cost: float | None = None
    """None if no spawn has reported one."""
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced: int = 0
    """How many spawns have an unknown cost, which `cost` leaves out."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def under(project: Project, tops: list[Spawn]) -> Spent:
    """What these spawns and all their descendants have spent."""
    found: dict[str, Spawn] = {}
    level = tops
    while ids := [spawn.id for spawn in level if spawn.id not in found]:
        found |= {spawn.id: spawn for spawn in level}
        pages = (ids[start : start + _PAGE] for start in range(0, len(ids), _PAGE))
        level = [spawn for page in pages for spawn in history.select(project, parent_id=page)]
    costs = [spawn.total_cost_usd for spawn in found.values() if spawn.total_cost_usd is not None]
    return Spent(
        round(sum(costs), 8) if costs else None,
        sum(spawn.input_tokens or 0 for spawn in found.values()),
        sum(spawn.output_tokens or 0 for spawn in found.values()),
        sum(spawn.unpriced for spawn in found.values()),
    )
