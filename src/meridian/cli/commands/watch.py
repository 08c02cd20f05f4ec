"""`meridian watch`."""

import os
from typing import Annotated, TypedDict, cast

from meridian.ops import _rows
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.terminal.rows import WatchedSpawn


class WatchedTree(TypedDict):
    spawns: list[WatchedSpawn]


def _text(result: WatchedTree) -> str:
    rows: list[WatchedSpawn] = []
    for row in result["spawns"]:
        doing = " > ".join(part for part in (row["title"], row["last_message"]) if part)
        rows.append({**row, "spawn_id": "  " * row["depth"] + row["spawn_id"], "desc": doing})
    return _rows.rows_text(rows) or "No spawns yet."


@operation("watch", text=_text)
def watch(
    project: Project,
    spawn_id: Annotated[str | None, Arg("Show only the tree under this spawn", positional=True)] = None,
    limit: Annotated[int, Arg("How many of the latest spawns to show beside the active ones", low=1, high=1000)] = 20,
    once: Annotated[bool, Arg("Print it once, also in a terminal")] = False,
) -> WatchedTree | None:
    """Watch the spawn tree live. Without a terminal, print it once."""
    from meridian.terminal.tree import Tree

    tree = Tree(project, spawn_id, limit)
    if once or not (os.isatty(0) and os.isatty(1)):
        rows = [{key: value for key, value in row.items() if key != "branch_lines"} for row in tree.rows()]
        return {"spawns": cast(list[WatchedSpawn], rows)}
    from meridian.terminal import watch

    watch.run(tree)
    return None
