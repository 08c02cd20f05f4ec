"""One mission, from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from meridian.api import results
from meridian.api._calls import call, limit
from meridian.api._pulls import PullRequestMethods
from meridian.ops import mission, mission_discard, mission_edit, mission_merge, mission_propose, mission_sync
from meridian.schema import Duration
from meridian.store.project import Project


@dataclass(frozen=True)
class Mission(PullRequestMethods):
    """A handle on a mission. It holds no state of the mission: each method reads the record on disk."""

    project: Project = field(repr=False)
    id: str
    warning: str | None = field(default=None, compare=False)
    """What Meridian warned of when this handle's call started the mission."""

    def wait(self, timeout: Duration | None = None) -> results.MissionOutcome:
        """Wait for the mission to end, and give its tasks and its closing report.

        `timeout` is a time such as "90s", or a number of minutes. If it runs out, `timed_out` is true.
        """
        return call(results.MissionOutcome, mission.wait, self.project, self.id, limit(timeout))

    def show(self) -> results.MissionSummary:
        """Its status and its tasks as they stand."""
        return call(results.MissionSummary, mission.show, self.project, self.id)

    def resume(
        self, *, max_cost: float | None = None, max_tokens: int | None = None, wait_quota: Duration | None = None
    ) -> results.ResumedMission:
        """Go on after it was killed, was cancelled or has failed. No merged task runs again."""
        return call(results.ResumedMission, mission.resume, self.project, self.id, max_cost, max_tokens, wait_quota)

    def edit(self, plan: str | os.PathLike[str] | Mapping[str, Any] | None = None) -> results.EditedMission:
        """Replace its plan by a file or a mapping. With none, read its own file again."""
        if isinstance(plan, Mapping):
            return call(results.EditedMission, mission_edit.edit, self.project, self.id, plan=dict(plan))
        path = None if plan is None else os.fspath(plan)
        return call(results.EditedMission, mission_edit.edit, self.project, self.id, path)

    def propose(self, text: str) -> results.ProposedTask:
        """Propose a follow-up task."""
        return call(results.ProposedTask, mission_propose.propose, self.project, text, self.id)

    def cancel(self) -> results.CancelledMission:
        """Stop it and its tasks. What is merged stays on its branch."""
        return call(results.CancelledMission, mission.cancel, self.project, self.id)

    def merge(
        self,
        *,
        checks: Sequence[str] = (),
        squash: bool = False,
        into: str | None = None,
        message: str | None = None,
        skip_checks: Sequence[str] = (),
    ) -> results.MergedMission:
        """Merge its work into the current branch, or `into` another, if its checks and these pass on the result."""
        return call(
            results.MergedMission,
            mission_merge.merge,
            self.project,
            self.id,
            checks,
            squash,
            into,
            message,
            skip_checks,
        )

    def sync(self) -> results.ResumedMission:
        """Bring its branch onto the tip of the current one. Wait for the mission again, and then merge it."""
        return call(results.ResumedMission, mission_sync.sync, self.project, self.id)

    def discard(self) -> results.DiscardedMission:
        """Remove its branch, and the worktrees and branches of its tasks."""
        return call(results.DiscardedMission, mission_discard.discard, self.project, self.id)

    def note(self, text: str) -> None:
        """Leave a note for the tasks that start later."""
        call(results.NotedMission, mission.note, self.project, text, self.id)

    def notes(self) -> results.MissionNotes:
        """The notes that have been left."""
        return call(results.MissionNotes, mission.notes, self.project, self.id)
