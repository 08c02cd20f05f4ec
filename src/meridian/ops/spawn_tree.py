"""Who spawned whom."""

from collections.abc import Iterator
from typing import Annotated, TypedDict

from meridian.ops import _rows
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.records.spawn import Kind, Spawn
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import money

_IDS_IN_A_QUERY = 500


class SpawnNode(SpawnRow):
    kind: Kind
    children: list["SpawnNode"]
    tree_cost_usd: float


class SpawnTree(TypedDict):
    spawns: list[SpawnNode]
    total_cost_usd: float
    unpriced: int
    """How many spawns ran a model with no known price. The cost leaves them out."""


def _text(result: SpawnTree) -> str:
    if not result["spawns"]:
        return "No spawns yet."
    total = money(result["total_cost_usd"], result["unpriced"])
    return f"{_rows.rows_text(_indented(result['spawns'], ''))}\nTotal: {total}"


def _indented(nodes: list[SpawnNode], indent: str) -> Iterator[SpawnNode]:
    for node in nodes:
        yield {**node, "spawn_id": indent + node["spawn_id"]}
        yield from _indented(node["children"], indent + "  ")


@operation("spawn tree", text=_text)
def tree(
    project: Project,
    spawn_id: Annotated[str | None, Arg("The spawn at the top; else the latest trees", positional=True)] = None,
    limit: Annotated[int, Arg("How many trees", low=1)] = 10,
) -> SpawnTree:
    """Show who spawned whom, with status and cost."""
    reconcile.active(project)
    tops = [history.find(project, spawn_id)] if spawn_id else history.select(project, limit, parent_id=[None])[::-1]
    nodes = [_node(spawn) for spawn in tops]
    level, unpriced = nodes, 0
    while level:
        unpriced += sum(node["unpriced"] for node in level)
        level = _attach_children(project, level)
    total = round(sum(_add_up_costs(node) for node in nodes), 8)
    return {"spawns": nodes, "total_cost_usd": total, "unpriced": unpriced}


def _node(spawn: Spawn) -> SpawnNode:
    return {**_rows.row(spawn), "kind": spawn.kind, "children": [], "tree_cost_usd": 0}


def _attach_children(project: Project, parents: list[SpawnNode]) -> list[SpawnNode]:
    """Give each parent its children, oldest first, and return all of them."""
    by_id = {parent["spawn_id"]: parent for parent in parents}
    ids = list(by_id)
    children: list[SpawnNode] = []
    for start in range(0, len(ids), _IDS_IN_A_QUERY):
        for child in reversed(history.select(project, parent_id=ids[start : start + _IDS_IN_A_QUERY])):
            # A child is younger than its parent. In a damaged journal, any other could close a cycle.
            if child.parent_id and child.number > int(child.parent_id[1:]):
                node = _node(child)
                by_id[child.parent_id]["children"].append(node)
                children.append(node)
    return children


def _add_up_costs(node: SpawnNode) -> float:
    """Set `tree_cost_usd` of a node and of all below it, and return the node's."""
    below = sum(_add_up_costs(child) for child in node["children"])
    node["tree_cost_usd"] = round((node["cost_usd"] or 0) + below, 8)
    return node["tree_cost_usd"]
