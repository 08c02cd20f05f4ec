"""`meridian watch`."""

import os
from typing import Annotated

from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store.project import Project


def _text(result: Json) -> str:
    from meridian.ops import _spawns

    rows = (
        row | {"indent": "  " * row["depth"], "desc": " > ".join(filter(None, [row["title"], row["last_message"]]))}
        for row in result["spawns"]
    )
    return _spawns.rows_text(list(rows)) or "No spawns yet."


@operation("watch", text=_text)
def watch(
    project: Project,
    spawn_id: Annotated[str | None, Arg("Show only the tree under this spawn", positional=True)] = None,
    limit: Annotated[int, Arg("How many of the latest spawns to show beside the active ones", low=1, high=1000)] = 20,
    once: Annotated[bool, Arg("Print it once, also in a terminal")] = False,
) -> Json | None:
    """Watch the spawn tree live. Without a terminal, print it once."""
    from meridian.terminal.tree import Tree

    tree = Tree(project, spawn_id, limit)
    if once or not (os.isatty(0) and os.isatty(1)):
        return {"spawns": [{key: row[key] for key in row if key != "branch_lines"} for row in tree.rows()]}
    from meridian.terminal import watch

    watch.run(tree)
    return None
