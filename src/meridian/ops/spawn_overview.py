"""All that a person who supervises needs at a glance, at a cost that does not grow with the history."""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, TypedDict

from meridian.ops import _rows, _spawns, _titles
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.records.spawn import DealtWith, Grade, Kind, Spawn, Status
from meridian.records.spending import Spent
from meridian.schema import Arg
from meridian.spawn import questions
from meridian.spawn.running import attending, reconcile
from meridian.spawn.running.attending import ApprovalRequest
from meridian.spawn.supervisor import state
from meridian.store import files
from meridian.store.project import Project


class OverviewRow(SpawnRow):
    kind: Kind
    title: str
    work_title: str
    """For a spawn with no description that continues another, the title of the first. Else the same as `title`."""
    mission_id: str | None
    began_at: str | None
    """When it left the queue; null while it has not. Time spent waiting for a quota counts as queueing."""
    finished_at: str | None
    grade: Grade | None
    dealt_with: DealtWith | None
    continued_by: str | None
    """The latest spawn that went on from this one."""
    verified: bool | None
    last_message: str | None
    tree_cost_usd: float | None
    tree_unpriced: int
    """How many spawns of the tree have no known price, and so are not in `tree_cost_usd`."""


class ShownApproval(ApprovalRequest):
    seen: str
    """Given to `spawn approve`, this has it refused if the request is another by then."""


class Overview(TypedDict):
    """`older` is the value of `before` for the next page, and `cursor` is where `events` goes on from."""

    spawns: list[OverviewRow]
    older: int | None
    running: int
    queued: int
    approvals: list[ShownApproval]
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
    asked = [each for spawn in active for each in attending.approvals(project, spawn)]
    return {
        "spawns": rows(project, _with_ancestors(project, shown)),
        "older": latest[limit - 1].number if len(latest) > limit else None,
        "running": sum(spawn.status == "running" for spawn in active),
        "queued": sum(spawn.status == "queued" for spawn in active),
        "approvals": [{**each, "seen": attending.stamp(each)} for each in asked],
        "cursor": cursor,
    }


def rows(project: Project, spawns: list[Spawn]) -> list[OverviewRow]:
    costs = _tree_costs(project, [spawn for spawn in spawns if not spawn.parent_id])
    later = history.select(project, continues=[spawn.id for spawn in spawns]) if spawns else []
    # A fork that has no worktree in common with its original leaves that as it was.
    went_on = [each for each in later if each.branch or not questions.is_fork(project, each)]
    continued_by = {each.continues: each.id for each in reversed(went_on)}
    return [_row(project, spawn, costs.get(spawn.id), continued_by.get(spawn.id)) for spawn in spawns]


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


def _began_at(project: Project, spawn: Spawn) -> str | None:
    if spawn.status == "queued":
        return None
    began = None
    if not spawn.done:
        live = state.of(project, spawn)
        began = live.wall if live else None
    elif spawn.finished_at and spawn.duration_secs is not None:
        with suppress(ValueError):
            began = datetime.fromisoformat(spawn.finished_at).timestamp() - spawn.duration_secs
    if began is None or not 0 < began < time.time() + 1:
        return spawn.started_at
    return datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _row(project: Project, spawn: Spawn, tree: Spent | None, continued_by: str | None) -> OverviewRow:
    title = _titles.of(project, spawn)
    return {
        **_rows.row(spawn),
        "kind": spawn.kind,
        "title": title,
        "work_title": _titles.of_work(project, spawn) if spawn.continues else title,
        "mission_id": spawn.mission_id,
        "began_at": _began_at(project, spawn),
        "finished_at": spawn.finished_at,
        "grade": spawn.grade,
        "dealt_with": spawn.dealt_with,
        "continued_by": continued_by,
        "verified": spawn.verified,
        "last_message": _spawns.last_message(project, spawn),
        "tree_cost_usd": tree.cost if tree else None,
        "tree_unpriced": tree.unpriced if tree else 0,
    }
