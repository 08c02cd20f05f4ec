"""What attended agents are waiting to be allowed."""

import json

from meridian.ops._operation import operation
from meridian.shapes import Json
from meridian.spawn import attending, reconcile
from meridian.store.project import Project
from meridian.text import cut_middle


def _text(result: Json) -> str:
    lines = (f"{a['spawn_id']} {a['tool']} {cut_middle(json.dumps(a['input']), 2000)}" for a in result["approvals"])
    return "\n".join(lines) or "Nothing is waiting for approval."


@operation("spawn approvals", text=_text)
def approvals(project: Project) -> Json:
    """List the tool calls that wait for a person's approval."""
    return {"approvals": [each for spawn in reconcile.active(project) for each in attending.approvals(project, spawn)]}
