"""The shape of a row of `meridian watch`."""

from typing import NotRequired

from meridian.ops._rows import SpawnRow
from meridian.records.spawn import Kind


class WatchedSpawn(SpawnRow):
    kind: Kind
    title: str
    last_message: str | None
    tree_cost_usd: float | None
    needs_approval: bool
    depth: int
    mission_id: NotRequired[str | None]
    finished_at: NotRequired[str | None]
    verified: NotRequired[bool | None]


class TreeRow(WatchedSpawn):
    """A spawn, with the lines that join it to its parent on the screen."""

    branch_lines: str
