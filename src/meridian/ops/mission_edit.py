"""Change a mission's plan."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from meridian import notice
from meridian.errors import MeridianError
from meridian.mission.summary import MissionStatus
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.schema import Arg
from meridian.shapes import Json, as_text
from meridian.spawn.running import relay
from meridian.store.project import Project
from meridian.text import one_line

if TYPE_CHECKING:
    from meridian.mission.editing import Edited
    from meridian.mission.record import Mission


class EditedMission(TypedDict):
    """What an edit changed. All lists but `keys` hold ids of tasks."""

    mission_id: str
    status: MissionStatus
    added: list[str]
    changed: list[str]
    dropped: list[str]
    replaced: list[str]
    """They had begun or failed, and now start afresh."""
    keys: list[str]
    """The keys at the top of the plan that changed."""
    changes: list[str]
    """The same in words."""
    warning: NotRequired[str]


def _text(result: EditedMission) -> str:
    name = result["mission_id"]
    if "warning" in result:
        notice.warn(result["warning"])
    if not result["changes"]:
        return f"No change: {name} has that plan already."
    lines = [f"Edited {name}.", *(f"  {one_line(line, 1000)}" for line in result["changes"])]
    if result["status"] == "failed":
        lines.append(f"Next: `meridian mission resume {name}` runs it.")
    return "\n".join(lines)


@operation("mission edit", text=_text, tool="mission_edit", relayed=True)
def edit(
    project: Project,
    mission_id: MissionId,
    plan_file: Annotated[
        str | None, Arg("The whole new plan, in TOML; else the mission's own file", "--plan", shown="FILE")
    ] = None,
    plan: Annotated[Json | None, Arg("The whole new plan as an object", "-")] = None,
) -> EditedMission:
    """Replace the plan of a running or stopped mission. Merged and running tasks must stay as they are."""
    from meridian.mission import control, record
    from meridian.ops import _plans

    mission = record.find(project, mission_id)
    given = _plans.read(project, plan_file, plan) or _plans.from_file(_own_file(mission))
    if relay.needed():
        return relay.ask(project, "mission edit", {"mission_id": mission_id, **given.for_relay()})
    return shown(mission, control.edit(mission, given.document, given.where, given.path))


def shown(mission: "Mission", edited: "Edited") -> EditedMission:
    from meridian.mission import editing, state

    changes, replaced, warnings = edited
    afresh = [f"starts afresh: {', '.join(replaced)}"] if replaced else []
    result: EditedMission = {
        "mission_id": mission.id,
        "status": state.read(mission).status,
        "added": changes.added,
        "changed": list(changes.changed),
        "dropped": changes.dropped,
        "replaced": replaced,
        "keys": changes.keys,
        "changes": [*editing.describe(changes), *afresh],
    }
    if warnings:
        result["warning"] = "; ".join(warnings)
    return result


def _own_file(mission: "Mission") -> Path:
    # A sandbox may hide the spec. The outline is no more than the agent could name with --plan.
    stored = as_text(mission.outline().get("plan_file")) if relay.needed() else mission.spec().plan_file
    if not (stored and Path(stored).is_file()):
        cause = f"{stored}, the plan of {mission.id}, is gone" if stored else f"{mission.id} has no plan file"
        raise MeridianError(cause, f"Name the new plan: `meridian mission edit {mission.id} --plan FILE`.")
    return Path(stored)
