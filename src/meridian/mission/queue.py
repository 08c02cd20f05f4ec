"""The merge queue's one step: try a finished task on the tip of the branch, and move the branch only if it passes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from meridian import schema
from meridian.config import settings
from meridian.config.sections import checks, worktree
from meridian.mission.branch import Branch
from meridian.mission.plan import Task
from meridian.mission.record import Mission
from meridian.workspace import combine, merging
from meridian.workspace.merging import Gate


class Rejection(NamedTuple):
    reason: Literal["conflict", "checks"]
    detail: str
    tip: str
    tree: str
    """The merged result."""
    conflicts: Sequence[str] = ()


def gate(mission: Mission, commands: Sequence[str], *, sandboxed: bool) -> Gate:
    if not commands:
        return Gate()
    needs = settings.read(mission.project, worktree.Settings)
    limit = schema.seconds(settings.read(mission.project, checks.Settings, without=["commands"]).timeout)
    log = mission.folder / "checks.log"
    return Gate(list(dict.fromkeys(commands)), limit, sandboxed, needs.copy, needs.setup, log)


def offer(branch: Branch, task: Task, spawn_id: str, head: str, required: Gate) -> Rejection | None:
    tip = branch.tip()
    combined = combine.branches(branch.repository, tip, head, task.id)
    tree, before = branch.trees(combined.id, tip)
    conflicts = combined.conflicts
    if not conflicts and tree != before:
        commit = branch.commit(tree, tip, task, spawn_id, head)
        result = merging.merge(branch.project, commit, branch.mission.branch, f"Merge {task.id}", required)
        for failed in (each for each in result.checks if not each.passed):
            return Rejection("checks", f"`{failed.command}` failed on the merged result:\n{failed.excerpt}", tip, tree)
        # Someone has committed to the branch meanwhile, or has it checked out with changes of their own.
        conflicts = result.conflicts
    return (
        Rejection("conflict", f"conflict in {', '.join(conflicts[:10])}", tip, tree, conflicts) if conflicts else None
    )
