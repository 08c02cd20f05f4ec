"""Who spawned whom."""

from collections.abc import Iterator
from typing import Annotated

from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project


def _text(result: Json) -> str:
    if not result["spawns"]:
        return "No spawns yet."
    return f"{_spawns.rows_text(list(_flat(result['spawns'], '')))}\nTotal: {_spawns.money(result['total_cost_usd'])}"


def _flat(nodes: list[Json], indent: str) -> Iterator[Json]:
    for node in nodes:
        yield node | {"indent": indent}
        yield from _flat(node["children"], indent + "  ")


@operation("spawn tree", text=_text)
def tree(
    project: Project,
    spawn_id: Annotated[str | None, Arg("The spawn at the top; else the latest trees", positional=True)] = None,
    limit: Annotated[int, Arg("How many trees", low=1)] = 10,
) -> Json:
    """Show who spawned whom, with status and cost."""
    reconcile.active(project)
    tops = [history.find(project, spawn_id)] if spawn_id else history.select(project, limit, parent_id=[None])[::-1]
    nodes = [_node(spawn) for spawn in tops]
    level = dict(zip((spawn.id for spawn in tops), nodes, strict=True))
    while level:
        parents, level = level, {}
        ids = list(parents)
        for start in range(0, len(ids), 500):
            for child in history.select(project, parent_id=ids[start : start + 500])[::-1]:
                if child.parent_id and child.number > int(child.parent_id[1:]):
                    level[child.id] = _node(child)
                    parents[child.parent_id]["children"].append(level[child.id])
    return {"spawns": nodes, "total_cost_usd": round(sum(map(_add_up, nodes)), 8)}


def _node(spawn: Spawn) -> Json:
    return _spawns.row(spawn) | {"kind": spawn.kind, "children": []}


def _add_up(node: Json) -> float:
    node["tree_cost_usd"] = round((node["cost_usd"] or 0) + sum(map(_add_up, node["children"])), 8)
    return node["tree_cost_usd"]
