"""The rows of `meridian watch`. Their cost depends on what is shown, never on the length of the history."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import cast

from meridian import secrets
from meridian.ops import _titles, spawn_overview, spawn_tree
from meridian.records import history
from meridian.records.spawn import ACTIVE
from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import Project
from meridian.terminal.rows import TreeRow


class Tree:
    """The spawns to watch: those under `top`, or else the active and the latest ones."""

    def __init__(self, project: Project, top: str | None, limit: int) -> None:
        self._project, self._limit = project, limit
        self._top = history.find(project, top).id if top else None
        self._rows: list[Json] = []
        self._journal_size = -1

    def rows(self) -> list[TreeRow]:
        """Each spawn under its parent. Active trees come first, then the newest."""
        size = files.size(history.journal(self._project).path)
        if size != self._journal_size or _any_active(self._rows):
            self._journal_size = size
            overview = spawn_overview.overview(self._project, self._limit)
            found = {row["spawn_id"]: dict(row) for row in overview["spawns"]}
            asking = {each["spawn_id"] for each in overview["approvals"]}
            rows = [row | found.get(row["spawn_id"], {}) for row in self._below_top()] or found.values()
            self._rows = secrets.mask_json(_arranged([_with_live_fields(row, asking) for row in rows]))
        return cast(list[TreeRow], self._rows)

    def _below_top(self) -> list[Json]:
        nodes = list(_flat(spawn_tree.tree(self._project, self._top)["spawns"])) if self._top else []
        spawns = history.get_many(self._project, (node["spawn_id"] for node in nodes))
        return [
            node | {"title": _titles.of(self._project, spawns[node["spawn_id"]]), "last_message": None}
            for node in nodes
        ]


def _flat(nodes: list[spawn_tree.SpawnNode]) -> Iterator[Json]:
    for node in nodes:
        yield {key: value for key, value in node.items() if key != "children"}
        yield from _flat(node["children"])


def _with_live_fields(row: Json, asking: set[str]) -> Json:
    seconds = _age(row["started_at"] or "") if row["status"] == "running" else row["duration_secs"]
    return row | {"duration_secs": seconds, "needs_approval": row["spawn_id"] in asking}


def _age(started_at: str) -> int | None:
    try:
        return max(0, int(time.time() - datetime.fromisoformat(started_at).timestamp()))
    except ValueError:
        return None


def _any_active(rows: list[Json]) -> bool:
    return any(row["status"] in ACTIVE for row in rows)


def _arranged(rows: list[Json]) -> list[Json]:
    """The rows in the order of the tree, each with its depth and the lines that join it to its parent."""
    children: defaultdict[str | None, list[Json]] = defaultdict(list)
    seen: set[str] = set()
    for row in sorted(rows, key=lambda each: int(each["spawn_id"][1:])):
        children[row["parent_id"] if row["parent_id"] in seen else None].append(row)
        seen.add(row["spawn_id"])

    def walk(row: Json, own: str, below: str) -> Iterator[Json]:
        """The row and its descendants. `own` is drawn before the row, and `below` before all that is under it."""
        yield row | {"depth": len(own) // 2, "branch_lines": own}
        siblings = children[row["spawn_id"]]
        for child in siblings:
            fork, stem = ("└ ", "  ") if child is siblings[-1] else ("├ ", "│ ")
            yield from walk(child, below + fork, below + stem)

    trees = [list(walk(top, "", "")) for top in reversed(children[None])]
    return [row for tree in sorted(trees, key=lambda each: not _any_active(each)) for row in tree]
