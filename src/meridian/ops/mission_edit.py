"""Change a mission's plan."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from meridian import notice
from meridian.errors import MeridianError, UsageError
from meridian.mission.summary import MissionStatus
from meridian.ops._operation import operation
from meridian.ops.mission import MissionId
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import prompt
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
    from meridian.mission import plan as plans

    if plan_file is not None and plan is not None:
        raise UsageError("give the new plan once", "Leave out either plan_file or plan.")
    mission = record.find(project, mission_id)
    if plan is not None:
        path, document, where = None, plan, plans.nowhere
    else:
        path = (
            prompt.existing(project, plan_file)
            if plan_file is not None
            else _own_file(mission.id, mission.spec().plan_file)
        )
        document, where = plans.load(path)
    if relay.needed():
        # The plan goes as a value, since a file in a sandbox may not be visible outside it.
        plans.parse(document, where)
        return relay.ask(project, "mission edit", {"mission_id": mission_id, "plan": document})
    return shown(mission, control.edit(mission, document, where, path))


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


def _own_file(mission_id: str, stored: str | None) -> Path:
    if not (stored and Path(stored).is_file()):
        cause = f"{stored}, the plan of {mission_id}, is gone" if stored else f"{mission_id} has no plan file"
        raise MeridianError(cause, f"Name the new plan: `meridian mission edit {mission_id} --plan FILE`.")
    return Path(stored)
