"""What attended agents are waiting to be allowed."""

import json
from typing import TypedDict

from meridian.ops._operation import operation
from meridian.spawn.running import attending, reconcile
from meridian.spawn.running.attending import ApprovalRequest
from meridian.store.project import Project
from meridian.text import cut_middle


class PendingApprovals(TypedDict):
    approvals: list[ApprovalRequest]


def _text(result: PendingApprovals) -> str:
    lines = [
        f"{each['spawn_id']} {each['tool']} {cut_middle(json.dumps(each['input']), 2000)}"
        for each in result["approvals"]
    ]
    return "\n".join(lines) or "Nothing is waiting for approval."


@operation("spawn approvals", text=_text)
def approvals(project: Project) -> PendingApprovals:
    """List the tool calls that wait for a person's approval."""
    return {"approvals": [each for spawn in reconcile.active(project) for each in attending.approvals(project, spawn)]}
