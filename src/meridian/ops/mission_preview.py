"""What merging a mission would bring."""

from meridian.errors import MeridianError
from meridian.mission import queue, record, state
from meridian.ops import _previews
from meridian.ops._operation import operation
from meridian.ops._previews import OnlyFile, Preview
from meridian.ops.mission import MissionId
from meridian.store.project import Project
from meridian.workspace import old_work, worktrees


@operation("mission preview", listed=False)
def preview(project: Project, mission_id: MissionId, only_file: OnlyFile = None) -> Preview:
    """Give a mission's change file by file, with all that a merge of it would run into."""
    mission = record.find(project, mission_id)
    if not (series := old_work.series(project, mission.id)):
        return _previews.of_files("unknown", [], only_file)
    shown = _previews.of_work(project, [], worktrees.look(project, series[-1]), only_file)
    try:
        shown["checks"] = list(queue.final_gate(mission, state.read(mission).conductor).commands)
    except MeridianError as error:
        shown["warnings"].append(error.cause)
    return shown
