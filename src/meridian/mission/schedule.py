"""Start the tasks that are ready, and merge the finished ones one at a time.

All that a conductor holds in memory here it can read again, so any conductor can follow any other.
"""

import os
from collections.abc import Generator
from contextlib import contextmanager

from meridian.errors import LimitReached, MeridianError
from meridian.mission import plan, prompts, queue, state, tasks
from meridian.mission.branch import Branch
from meridian.mission.plan import Task
from meridian.mission.queue import Rejection
from meridian.mission.record import Mission, MissionSpec
from meridian.mission.state import Return
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.spawn.admission import lineage
from meridian.spawn.plan import kept_checks
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import waiting
from meridian.spawn.starting import launch
from meridian.spawn.starting.delegation import emit
from meridian.text import cut_middle
from meridian.verify.gate import Gate
from meridian.workspace import lookup, removal, syncing
from meridian.workspace.work import Work

# After these the work so far is worth going on with. After any other failure a task starts afresh.
_INTERRUPTIONS = ("orphaned", "cancelled", "budget", "timeout", "stalled", "quota", "auth")
# A task that is sent back this often has the branch to itself, or quicker tasks could overtake it for ever.
_RETURNS_BEFORE_HOLD = 2


class Schedule:
    def __init__(self, mission: Mission, spec: MissionSpec) -> None:
        self.mission, self.project, self.spec, self.plan = mission, mission.project, spec, spec.plan()
        self.id, self.branch, self.past = os.environ["MERIDIAN_SPAWN_ID"], Branch(mission), state.past(mission)
        own = lineage.parent(self.project).plan
        self.sandboxed = not own or own.lineage.untrusted
        self.tasks = {task.id: task for task in plan.by_urgency(self.plan.tasks)}
        self.waiting = [name for name in self.tasks if name not in self.past.merged]
        self.under_way: list[str] = []
        """Running, or finished and in the merge queue. A task keeps its place until it is merged or given up."""

    def run(self) -> None:
        self._pick_up()
        while self._start_ready():
            if task := self._next_finished():
                self._settle(task)

    def _pick_up(self) -> None:
        self.branch.unlock()
        for name, spawns in self.past.spawns.items():
            latest, failure = spawns[-1], self.past.failures.get(name, {})
            was_rejected = failure.get("spawn_id") == latest.id and failure.get("reason") != "harness_error"
            if name in self.past.merged:
                self._clear_away(name)
            elif name in self.waiting and (not latest.done or (latest.status == "succeeded" and not was_rejected)):
                self.waiting.remove(name)
                self.under_way.append(name)

    def _start_ready(self) -> bool:
        """Returns whether any task is under way. What waits when none is, waits for one that failed."""
        ready = [self.tasks[name] for name in self.waiting if self.past.merged.issuperset(self.tasks[name].after)]
        while ready and len(self.under_way) < self.plan.parallel:
            task = ready.pop(0)
            self.waiting.remove(task.id)
            with self._sparing_the_rest(task):
                self._start(task, self._request(task))
        return bool(self.under_way)

    def _request(self, task: Task) -> SpawnRequest:
        for latest in self.past.spawns[task.id][-1:]:
            has_begun = Folder.of(self.project, latest.id).turns.path.exists()
            if latest.error in _INTERRUPTIONS and has_begun and self.branch.work_of(latest):
                return tasks.continued(self.spec, task, latest)
        return tasks.fresh(self.spec, task, prompts.first(self.mission, self.plan, task, self.past.spawns))

    def _start(self, task: Task, request: SpawnRequest) -> None:
        role = Role(base=self.branch.work().result.id, mission_id=self.mission.id, task_id=task.id, task=task.prompt)
        spawn = launch.start(self.project, request, role).spawn
        self.past.spawns[task.id].append(spawn)
        self.under_way.append(task.id)
        emit("notice", text=f"{task.id} started as {spawn.id}")

    def _next_finished(self) -> Task | None:
        held = [name for name in self.under_way if len(self._returns(name)) >= _RETURNS_BEFORE_HOLD]
        names = held or self.under_way
        seen = waiting.wait(self.project, [self._latest(name) for name in names], any_one=True)
        for name, spawn in zip(names, seen, strict=True):
            self.past.spawns[name][-1] = spawn
        finished = (self.tasks[name] for name in names if self._latest(name).done)
        return max(finished, key=lambda task: task.priority, default=None)

    def _settle(self, task: Task) -> None:
        spawn = self._latest(task.id)
        self.under_way.remove(task.id)
        if spawn.status == "succeeded":
            with self._sparing_the_rest(task):
                self._merge(task, spawn)
        elif spawn.parent_id != self.id:
            self.waiting.insert(0, task.id)
        else:
            emit("notice", text=f"{task.id} {spawn.status} ({spawn.error})")

    def _merge(self, task: Task, spawn: Spawn) -> None:
        series = self.branch.work_of(spawn)
        last = next((each for each in reversed(self._returns(task.id)) if each.spawn_id != spawn.id), None)
        if not series:
            self._give_up(task, "conflict", f"its branch {spawn.branch} no longer exists")
        elif last and last.conflicts and not self.branch.changes_any(last.tip, series[-1].result.id, last.conflicts):
            self._give_up(task, "conflict", f"its agent did not resolve the conflict in {', '.join(last.conflicts)}")
        elif not (rejection := queue.offer(self.branch, task.id, series, self._gate(task))):
            self._accept(task, spawn)
        elif last and last.tip == rejection.base.id:
            self._give_up(task, rejection.reason, rejection.detail)
        else:
            self._send_back(task, spawn, series, rejection)

    def _accept(self, task: Task, spawn: Spawn) -> None:
        self.mission.log("merged", task=task.id, spawn_id=spawn.id)
        self.past.merged.add(task.id)
        emit("notice", text=f"{task.id} merged", fraction=len(self.past.merged) / len(self.tasks))
        self._clear_away(task.id)

    def _send_back(self, task: Task, spawn: Spawn, series: list[Work], rejection: Rejection) -> None:
        work, conflicts = series[-1], rejection.conflicts
        entry = Return(task.id, spawn.id, work.branch, work.result.id, rejection.base.id, conflicts)
        self.mission.log("returned", **entry._asdict(), reason=rejection.reason)
        self.past.returns.append(entry)
        emit("notice", text=f"{task.id} goes back to its agent ({rejection.reason})")
        # Without markers, since that also works for deleted and binary files.
        self.branch.hand_to(spawn, syncing.onto(self.branch.repository, series, rejection.base, markers=False).work)
        if conflicts:
            text = prompts.after_conflict(self.mission, task, conflicts, self.branch.own_diff(work, conflicts))
        else:
            text = prompts.after_failure(self.mission, task, rejection.detail)
        self._start(task, tasks.continued(self.spec, task, spawn, text)._replace(checks=self._checks(task)))

    @contextmanager
    def _sparing_the_rest(self, task: Task) -> Generator[None, None, None]:
        try:
            yield
        except MeridianError as error:
            if isinstance(error, LimitReached) and error.code == "budget":
                raise
            self._give_up(task, "harness_error", f"{error.cause}. {error.next_step}")

    def _give_up(self, task: Task, reason: str, detail: str) -> None:
        spawn_id = next((each.id for each in self.past.spawns[task.id][-1:]), None)
        values = {"reason": reason, "detail": cut_middle(detail, 800), "conductor": self.id}
        self.mission.log("failed", task=task.id, spawn_id=spawn_id, **values)
        emit("notice", text=f"{task.id} failed ({reason})")

    def _clear_away(self, task_id: str) -> None:
        """Remove a merged task's worktree, and those of its earlier tries that hold nothing."""
        for name in {lookup.name_of(each) for each in self.past.spawns[task_id]}:
            removal.remove_if_merged(self.project, name)

    def _latest(self, name: str) -> Spawn:
        return self.past.spawns[name][-1]

    def _returns(self, name: str) -> list[Return]:
        """The times that a task was sent back since it last started afresh."""
        return [each for each in self.past.returns if (each.task, each.branch) == (name, self._latest(name).branch)]

    def _gate(self, task: Task) -> Gate:
        return queue.gate(self.mission, self._checks(task), sandboxed=self.sandboxed)

    def _checks(self, task: Task) -> list[str]:
        """The mission's, and those that the task had from the plan, its profile or the config."""
        own = kept_checks(self.project, self._latest(task.id)).commands
        return list(dict.fromkeys([*self.plan.checks, *task.options.get("checks", ()), *own]))
