"""List spawns."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from meridian.ops import _rows
from meridian.ops._operation import operation
from meridian.ops._rows import SpawnRow
from meridian.records import history
from meridian.records.spawn import ACTIVE, Status
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project

View = Literal["active", "all", "running", "queued", "completed", "failed", "cancelled"]
_STATUSES_OF_VIEW: dict[str, Sequence[str]] = {"active": ACTIVE, "all": (), "completed": ["succeeded"]}


class SpawnList(TypedDict):
    spawns: list[SpawnRow]
    truncated: bool
    view: View


def _text(result: SpawnList) -> str:
    if not result["spawns"]:
        return "No active spawns. --all shows past ones." if result["view"] == "active" else "No spawns match."
    rows = _rows.rows_text(result["spawns"])
    return f"{rows}\n(more: raise --limit)" if result["truncated"] else rows


@operation("spawn list", text=_text, tool="spawn_list")
def list_(
    project: Project,
    view: Annotated[View | None, Arg("Which spawns; the active ones unless a filter is given")] = None,
    everything: Annotated[bool, Arg("The latest five, whatever their status", "--all", local=True)] = False,
    failed: Annotated[bool, Arg("Only failed ones")] = False,
    status: Annotated[Status | None, Arg("Only this status")] = None,
    statuses: Annotated[Sequence[Status], Arg("Only these statuses", "-")] = (),
    model: Annotated[str | None, Arg("Only this model")] = None,
    agent: Annotated[str | None, Arg("Only this profile")] = None,
    work: Annotated[str | None, Arg("Only this work item")] = None,
    limit: Annotated[int | None, Arg("At most this many; 20 by default", low=1)] = None,
) -> SpawnList:
    """List spawns, newest first."""
    named = list(statuses)
    if status:
        named.append(status)
    if failed:
        named.append("failed")
    view = view or ("all" if everything or named else "active")
    limit = limit or (5 if everything else 20)
    where: dict[str, Sequence[object]] = {}
    if wanted_statuses := named or _STATUSES_OF_VIEW.get(view, [view]):
        where["status"] = wanted_statuses
    if agent:
        where["agent"] = [agent]
    if work:
        where["work_id"] = [work]
    if model:
        from meridian.catalog import models

        where["model"] = [model, models.expand(project, model), models.FORMER_ALIASES.get(model, model)]
    # First, so that a spawn whose supervisor has died is listed under its true status.
    reconcile.active(project)
    found = history.select(project, limit + 1, history.END, **where)
    return {"spawns": [_rows.row(spawn) for spawn in found[:limit]], "truncated": len(found) > limit, "view": view}
