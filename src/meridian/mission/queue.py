"""The merge queue. It moves the mission's branch only to a commit that has passed its checks.

The checks are speculative, as in Zuul. Each task is merged, away from the branch, on top of those ahead of it, and all
these results are checked side by side. Only the first task's verdict counts, since only its base is certain. If it
fails, it leaves the queue, and the results behind it are made and checked again without it.

Nothing here is stored. After a crash, the finished tasks join a new queue.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from meridian import schema
from meridian.config import settings
from meridian.config.choices import ProofLevel
from meridian.config.sections import checks, worktree
from meridian.errors import MeridianError
from meridian.merge import landing, merging
from meridian.mission import plan
from meridian.mission.branch import Branch
from meridian.mission.checker import Checker, Run
from meridian.mission.record import Mission, MissionSpec
from meridian.records.spawn import Spawn
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.plan import kept_checks
from meridian.store import locks
from meridian.verify.gate import Gate
from meridian.verify.hidden import Hidden, labelled
from meridian.workspace import combine, commits, flaws, pending, replay, subjects, versions
from meridian.workspace.git import Repository
from meridian.workspace.versions import Version
from meridian.workspace.work import Work


class Rejection(NamedTuple):
    reason: Literal["conflict", "checks", "harness_error"]
    detail: str
    base: Version
    """The mission's result, on which the task was tried."""
    conflicts: Sequence[str] = ()


class Accepted(NamedTuple):
    """The mission's result before and after a task was merged."""

    base: Version
    result: Version


class Decided(NamedTuple):
    """A task that the queue has merged or rejected."""

    task_id: str
    series: Sequence[Work]
    verdict: Accepted | Rejection


class _Trial(NamedTuple):
    """A task merged on a base, which may not be on the branch yet."""

    base: Version
    result: Version
    """The base with the task merged. It equals `base` if the task changes nothing or cannot be merged."""
    run: Run | None = None
    rejection: Rejection | None = None


@dataclass
class _Entry:
    task_id: str
    series: Sequence[Work]
    gate: Gate
    trial: _Trial | None = None
    times_overtaken: int = 0
    """How often someone committed to the branch while its checks ran."""

    def forget_trial(self) -> None:
        if self.trial and self.trial.run:
            self.trial.run.unwanted.set()
        self.trial = None


def final_checks(mission: Mission, spec: MissionSpec) -> Sequence[str]:
    """What the mission's work as a whole must pass."""
    return spec.plan().checks or settings.read(mission.project, checks.Settings).commands


def hidden_checks(spec: MissionSpec, spawn: Spawn | None, more: Sequence[str] = ()) -> Sequence[Hidden]:
    """The hidden checks at the top of the plan, and `more`. Their output goes to the hidden log of `spawn`."""
    commands = [*more, *plan.checks_in(spec.document, "hidden_checks")]
    return labelled(commands, HiddenFiles.of_spawn(spawn).log) if spawn and commands else ()


def final_proof(mission: Mission, spec: MissionSpec) -> ProofLevel:
    """The `--proof` level at which the checks of the mission's work as a whole run."""
    others = [name for name in checks.Settings._fields if name != "proof"]
    return (
        spec.document.get("proof") or settings.read(mission.project, checks.Settings, without=others).proof or "report"
    )


def final_gate(mission: Mission, conductor: Spawn | None, more: Sequence[str] = (), *, sandboxed: bool = False) -> Gate:
    """What the mission's work must pass before it is merged or pushed."""
    spec = mission.spec()
    return gate(
        mission,
        [*final_checks(mission, spec), *more],
        sandboxed=spec.untrusted or sandboxed,
        proof=final_proof(mission, spec),
        hidden=hidden_checks(spec, conductor),
    )


def gate(
    mission: Mission,
    commands: Sequence[str],
    *,
    sandboxed: bool,
    proof: ProofLevel = "report",
    hidden: Sequence[Hidden] = (),
) -> Gate:
    if not (commands or hidden):
        return Gate()
    needs = settings.read(mission.project, worktree.Settings)
    limit = schema.seconds(settings.read(mission.project, checks.Settings, without=["commands"]).timeout)
    log = mission.folder / "checks.log"
    # The gate runs the merged work of all its tasks, so one that was confined makes it so.
    has_confined = any(kept_checks(mission.project, each).sandboxed == "confined" for each in mission.spawns())
    return Gate(
        list(dict.fromkeys(commands)),
        limit,
        "confined" if has_confined else sandboxed,
        needs.copy,
        needs.setup,
        log,
        proof=proof,
        hidden=hidden,
    )


class MergeQueue:
    def __init__(self, branch: Branch, checker: Checker) -> None:
        self._branch, self._repository, self._checker = branch, branch.repository, checker
        self._entries: list[_Entry] = []
        self._tip: Version | None = None
        """The mission's result when it was last read."""

    def __contains__(self, task_id: str) -> bool:
        return any(entry.task_id == task_id for entry in self._entries)

    def add(self, task_id: str, series: Sequence[Work], required: Gate) -> None:
        if not self._entries:
            self._tip = None
        self._entries.append(_Entry(task_id, series, required))

    def keep_only(self, task_ids: Collection[str]) -> None:
        for entry in self._entries:
            if entry.task_id not in task_ids:
                entry.forget_trial()
        self._entries = [entry for entry in self._entries if entry.task_id in task_ids]

    def advance(self, side_by_side: int) -> Decided | None:
        """Start the checks that can start, and merge or reject the first task if its own have ended. Never waits."""
        while self._entries:
            trial, first = self._speculate(side_by_side), self._entries[0]
            if trial.run and not trial.run.failure.done():
                return None
            try:
                verdict = self._decide(first, trial)
            except MeridianError as error:
                verdict = _broken(trial.base, error)
            if verdict:
                del self._entries[0]
                return Decided(first.task_id, first.series, verdict)
        return None

    def _speculate(self, side_by_side: int) -> _Trial:
        """Merge each task on top of those ahead of it, and start its checks. Returns the first task's trial."""
        base = self._tip = self._tip or self._branch.work().result
        trials: list[_Trial] = []
        for entry in self._entries[:side_by_side]:
            if not entry.trial or entry.trial.base != base:
                entry.forget_trial()
                entry.trial = self._try(entry, base)
            trials.append(entry.trial)
            # Whether this task or one ahead of it is to blame, every base behind it is going to change.
            if entry.trial.run and entry.trial.run.has_failed:
                break
            base = entry.trial.result
        for entry in self._entries[len(trials) :]:
            entry.forget_trial()
        return trials[0]

    def _try(self, entry: _Entry, base: Version) -> _Trial:
        repository = self._repository
        try:
            with combine.remembering():
                work = pending.on(repository, entry.series, base.committed, base.tree)
                planned = landing.plan(repository, work, base.committed, base.tree)
            if conflicts := planned.conflicts or flaws.conflict_markers(repository, work):
                return _Trial(base, base, rejection=_conflict(base, conflicts))
            tip = base.committed
            if planned.committed != repository.tree_of(tip):
                tip = _commit(repository, work, tip, planned.committed, f"{self._branch.mission.id}/{entry.task_id}")
            if (tip, planned.files) == (base.committed, base.tree):
                return _Trial(base, base)
            result = versions.make(repository, tip, planned.files)
        except MeridianError as error:
            return _Trial(base, base, rejection=_broken(base, error))
        return _Trial(base, result, self._checker.start(result, entry.gate))

    def _decide(self, entry: _Entry, trial: _Trial) -> Accepted | Rejection | None:
        """Act on the first task's finished trial. None if someone has committed to the branch since it began."""
        branch, base = self._branch, trial.base
        with locks.locked(self._repository.merge_lock_file(branch.mission.branch)):
            work, target = branch.work(), branch.target()
            self._tip = work.result
            if work.result != base or target.tip != base.committed:
                entry.times_overtaken += 1
                if entry.times_overtaken < merging.TRIES:
                    return None
                raise MeridianError(
                    f"{branch.mission.branch} moved each time that the checks ran", "Stop committing to it."
                )
            if not trial.run:
                return trial.rejection or Accepted(base, base)
            if failed := trial.run.failure.result():
                return Rejection("checks", f"`{failed.command}` failed on the merged result:\n{failed.excerpt}", base)
            if in_the_way := branch.advance(target, work, work._replace(result=trial.result)):
                return _conflict(base, in_the_way)
            self._tip = trial.result
            return Accepted(base, trial.result)


def _broken(base: Version, error: MeridianError) -> Rejection:
    return Rejection("harness_error", f"{error.cause}. {error.next_step}", base)


def _conflict(base: Version, conflicts: Sequence[str]) -> Rejection:
    return Rejection("conflict", f"conflict in {', '.join(conflicts[:10])}", base, conflicts)


def _commit(repository: Repository, work: Work, tip: str | None, tree: str, task: str) -> str:
    """The task's one commit, not yet on the branch."""
    own = replay.commits_of(repository, work)
    message = replay.joint_message(own) if own else subjects.in_style(repository, "", tip, tree)
    message = commits.with_trailer(message, commits.TASK, task)
    return commits.write(repository, tree, [tip] if tip else [], message, own[0].author if own else ())
