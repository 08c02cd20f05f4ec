"""List spawns."""

from collections.abc import Sequence
from typing import Annotated, Literal

from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.spawn import ACTIVE, Status
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project

View = Literal["active", "all", "running", "queued", "completed", "failed", "cancelled"]
_VIEWS: dict[str, Sequence[str]] = {"active": ACTIVE, "all": (), "completed": ["succeeded"]}


def _text(result: Json) -> str:
    if not result["spawns"]:
        return "No active spawns. --all shows past ones." if result["view"] == "active" else "No spawns match."
    return _spawns.rows_text(result["spawns"]) + "\n(more: raise --limit)" * result["truncated"]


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
) -> Json:
    """List spawns, newest first."""
    named = [*statuses, *filter(None, [status]), *["failed"] * failed]
    view = view or ("all" if everything or named else "active")
    limit = limit or (5 if everything else 20)
    where: dict[str, Sequence[object]] = {"status": named or _VIEWS.get(view, [view])}
    where |= {"agent": [agent] if agent else (), "work_id": [work] if work else ()}
    if model:
        from meridian.catalog import models

        where["model"] = [model, models.expand(project, model)]
    # First, so that a spawn whose supervisor has died is listed under its true status.
    reconcile.active(project)
    found = history.select(project, limit + 1, history.END, **{key: values for key, values in where.items() if values})
    return {"spawns": [_spawns.row(spawn) for spawn in found[:limit]], "truncated": len(found) > limit, "view": view}
