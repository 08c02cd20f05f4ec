"""All that a person who supervises needs at a glance, at a cost that does not grow with the history."""

from collections import Counter
from typing import Annotated, TypedDict

from meridian.ops import _rows, _spawns, _titles
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.records.spawn import Kind, Spawn, Status
from meridian.records.spending import Spent
from meridian.schema import Arg
from meridian.spawn.running import attending, reconcile
from meridian.spawn.running.attending import ApprovalRequest
from meridian.store import files
from meridian.store.project import Project


class OverviewRow(SpawnRow):
    kind: Kind
    title: str
    mission_id: str | None
    finished_at: str | None
    verified: bool | None
    last_message: str | None
    tree_cost_usd: float | None
    tree_unpriced: int
    """How many spawns of the tree have no known price, and so are not in `tree_cost_usd`."""


class Overview(TypedDict):
    """`older` is the value of `before` for the next page, and `cursor` is where `events` goes on from."""

    spawns: list[OverviewRow]
    older: int | None
    running: int
    queued: int
    approvals: list[ApprovalRequest]
    cursor: int


def _text(result: Overview) -> str:
    rows: list[OverviewRow] = [{**row, "desc": row["title"]} for row in result["spawns"]]
    return _rows.rows_text(rows) or "No spawns match."


@operation("spawn overview", text=_text, listed=False)
def overview(
    project: Project,
    limit: Annotated[int, Arg("How many of the latest spawns", low=1, high=1000)] = 50,
    before: Annotated[int | None, Arg("Go back to spawns with a number below this", low=1)] = None,
    status: Annotated[Status | None, Arg("Only spawns with this status, and their ancestors")] = None,
) -> Overview:
    """List every active spawn, the latest others and their ancestors, with what each is doing."""
    # Taken first, so that no event can fall between this answer and a stream that goes on from it.
    cursor = _end_of_journal(project)
    active = reconcile.active(project)
    where = {"status": [status]} if status else {}
    latest = history.select(project, limit + 1, before or history.END, **where)
    shown = latest[:limit]
    if not before and not status:
        shown += active
    shown = _with_ancestors(project, shown)
    costs = _tree_costs(project, [spawn for spawn in shown if not spawn.parent_id])
    return {
        "spawns": [_row(project, spawn, costs.get(spawn.id)) for spawn in shown],
        "older": latest[limit - 1].number if len(latest) > limit else None,
        "running": sum(spawn.status == "running" for spawn in active),
        "queued": sum(spawn.status == "queued" for spawn in active),
        "approvals": [each for spawn in active for each in attending.approvals(project, spawn)],
        "cursor": cursor,
    }


def _end_of_journal(project: Project) -> int:
    journal = history.journal(project)
    recent = journal.lines(max(0, files.size(journal.path) - 16384))
    return max((line.end for line in recent if line.complete), default=0)


def _with_ancestors(project: Project, spawns: list[Spawn]) -> list[Spawn]:
    found: dict[str, Spawn] = {}
    level = {spawn.id: spawn for spawn in spawns}
    while level:
        found |= level
        parents = {spawn.parent_id for spawn in level.values() if spawn.parent_id and spawn.parent_id not in found}
        level = history.get_many(project, parents)
    return sorted(found.values(), key=lambda spawn: -spawn.number)


def _tree_costs(project: Project, roots: list[Spawn]) -> dict[str, Spent]:
    """For each root that has descendants, what the whole tree has cost."""
    if not roots:
        return {}
    own = {root.id: root.total_cost_usd or 0 for root in roots}
    nanodollars_below = Counter[str]()
    unpriced = Counter(root.id for root in roots if root.unpriced)
    for spawn in history.select(project, root_id=list(own)):
        nanodollars_below[spawn.root_id or ""] += round((spawn.total_cost_usd or 0) * 1e9)
        unpriced[spawn.root_id or ""] += spawn.unpriced
    return {
        name: Spent(round(own[name] + below / 1e9, 8), unpriced=unpriced[name])
        for name, below in nanodollars_below.items()
    }


def _row(project: Project, spawn: Spawn, tree: Spent | None) -> OverviewRow:
    return {
        **_rows.row(spawn),
        "kind": spawn.kind,
        "title": _titles.of(project, spawn),
        "mission_id": spawn.mission_id,
        "finished_at": spawn.finished_at,
        "verified": spawn.verified,
        "last_message": _spawns.last_message(project, spawn),
        "tree_cost_usd": tree.cost if tree else None,
        "tree_unpriced": tree.unpriced if tree else 0,
    }
