"""One spawn, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from meridian.api import results
from meridian.api._calls import call, limit
from meridian.api._pulls import PullRequestMethods
from meridian.config.choices import Approval
from meridian.ops import (
    report,
    spawn,
    spawn_answer,
    spawn_approve,
    spawn_cancel,
    spawn_checks,
    spawn_children,
    spawn_diff,
    spawn_discard,
    spawn_files,
    spawn_log,
    spawn_merge,
    spawn_send,
    spawn_show,
    spawn_sync,
    spawn_tree,
    spawn_wait,
)
from meridian.schema import Duration
from meridian.store.project import Project


@dataclass(frozen=True)
class Spawn(PullRequestMethods):
    """A handle on a spawn. It holds no state of the spawn: each method reads the record on disk."""

    project: Project = field(repr=False)
    id: str
    warning: str | None = field(default=None, compare=False)
    """What Meridian warned of when this handle's call started the spawn."""

    def wait(self, timeout: Duration | None = None) -> results.SpawnOutcome:
        """Wait for the spawn to end, and give its outcome with the whole report.

        `timeout` is a time such as "90s", or a number of minutes. If it runs out, `status` is `running` or `queued`.
        """
        return wait_for(self.project, [self.id], timeout).spawns[0]

    def show(self) -> results.SpawnDetail:
        """Its status, cost, changes and report as they stand."""
        return call(results.SpawnDetail, spawn_show.show, self.project, self.id)

    def report(self) -> str:
        """Its whole report. Raises MeridianError if it has none."""
        return call(results.Report, report.show, self.project, self.id).report

    def log(self, *, last: int = 0, offset: int = 0) -> results.SpawnLog:
        """What was said and done in it: everything, or the `last` messages before the latest `offset`."""
        return call(results.SpawnLog, spawn_log.log, self.project, self.id, last=last, offset=offset)

    def checks(self, *, hidden: bool = False) -> results.SpawnChecks:
        """Which of its checks passed, and the end of what they printed."""
        return call(results.SpawnChecks, spawn_checks.checks, self.project, self.id, hidden)

    def diff(self, *, own: bool = False) -> results.SpawnDiff:
        """All that `merge` would bring. With `own`, only its part, without the spawns that it continues."""
        return call(results.SpawnDiff, spawn_diff.diff, self.project, self.id, own)

    def files(self) -> results.WrittenFiles:
        """The files that it added, changed or deleted."""
        return call(results.WrittenFiles, spawn_files.files, self.project, self.id)

    def children(self) -> results.SpawnChildren:
        """The spawns that it started."""
        return call(results.SpawnChildren, spawn_children.children, self.project, self.id)

    def tree(self) -> results.SpawnTree:
        """It and all its descendants, with status and cost."""
        return call(results.SpawnTree, spawn_tree.tree, self.project, self.id)

    def send(self, text: str) -> results.SentMessage:
        """Send it a message while it runs. If it has ended, `status` is `refused`."""
        return call(results.SentMessage, spawn_send.send, self.project, self.id, text)

    def answer(self, text: str, *, may_change_tests: Sequence[str] = ()) -> "Spawn":
        """Answer its question, if it is blocked. It goes on as a new spawn, and so does its mission."""
        started = call(results.AnsweredSpawn, spawn_answer.answer, self.project, self.id, text, may_change_tests)
        return Spawn(self.project, started.spawn_id, started.warning)

    def approve(self, approval_id: str | None = None, *, allow: bool = True) -> results.AnsweredRequest:
        """Allow or deny a tool call that waits for approval; by default its oldest."""
        return call(results.AnsweredRequest, spawn_approve.approve, self.project, self.id, approval_id, allow)

    def cancel(self) -> results.CancelledSpawn:
        """Stop it, its processes and the spawns that it started."""
        return call(results.CancelledSpawn, spawn_cancel.cancel, self.project, self.id)

    def merge(
        self,
        *,
        checks: Sequence[str] = (),
        squash: bool = False,
        into: str | None = None,
        message: str | None = None,
        skip_checks: Sequence[str] = (),
    ) -> results.MergedSpawn:
        """Merge its work into the current branch, or `into` another, if its checks and these pass on the result."""
        return call(
            results.MergedSpawn, spawn_merge.merge, self.project, self.id, checks, squash, into, message, skip_checks
        )

    def sync(self, *, checks: Sequence[str] = ()) -> "Spawn":
        """Bring its work onto the tip of the current branch, as a new spawn to wait for and then merge."""
        started = call(results.StartedSync, spawn_sync.sync, self.project, self.id, checks)
        return Spawn(self.project, started.spawn_id, started.warning)

    def discard(self) -> results.DiscardedSpawn:
        """Remove its worktree and branch. `diff` still shows the work."""
        return call(results.DiscardedSpawn, spawn_discard.discard, self.project, self.id)

    def continue_(
        self,
        prompt: str,
        *,
        model: str | None = None,
        agent: str | None = None,
        skills: Sequence[str] = (),
        fork: bool = False,
        timeout: Duration | None = None,
        passthrough_args: Sequence[str] = (),
        approval: Approval | None = None,
    ) -> "Spawn":
        """Give its session a further task, as a new spawn. With `fork`, work in a copy of the session."""
        started = call(
            results.StartedSpawn,
            spawn.continue_,
            self.project,
            self.id,
            prompt,
            model=model,
            agent=agent,
            skills=skills,
            fork=fork,
            timeout=timeout,
            passthrough_args=passthrough_args,
            approval=approval,
        )
        return Spawn(self.project, started.spawn_id, started.warning)


def wait_for(
    project: Project, ids: Sequence[str], timeout: Duration | None, *, any_one: bool = False
) -> results.WaitResult:
    """Wait for spawns. The command shortens a long report to save a model's tokens; a program gets it whole."""
    result = call(
        results.WaitResult,
        spawn_wait.wait,
        project,
        ids,
        any_one=any_one,
        timeout=limit(timeout),
        include_report_body=True,
        quiet=True,
    )
    return replace(result, spawns=[replace(each, report=each.report_body) for each in result.spawns])
