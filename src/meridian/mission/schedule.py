"""A conductor's main loop: start the tasks that are ready, and take the finished ones through the merge queue."""

import math
import os
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from meridian.errors import LimitReached, MeridianError
from meridian.mission import prompts, queue, regressions, tasks
from meridian.mission.branch import Branch
from meridian.mission.checker import Checker
from meridian.mission.plan import Task
from meridian.mission.queue import Accepted, Decided, MergeQueue, Rejection
from meridian.mission.record import Mission
from meridian.mission.regressions import Regression
from meridian.mission.roster import Roster
from meridian.mission.state import Reopened, Return
from meridian.records.folder import Folder
from meridian.spawn import questions
from meridian.spawn.admission import lineage
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import waiting
from meridian.spawn.starting import launch
from meridian.spawn.starting.delegation import emit
from meridian.text import cut_middle
from meridian.verify import parallel
from meridian.verify.gate import Gate
from meridian.workspace import lookup, removal, syncing
from meridian.workspace.work import Work

# A task that is sent back this often has the branch to itself, or quicker tasks could overtake it for ever.
_RETURNS_BEFORE_HOLD = 2
_LOOK_AGAIN = 0.1


class Schedule:
    def __init__(self, mission: Mission) -> None:
        self.mission, self.project, self.id = mission, mission.project, os.environ["MERIDIAN_SPAWN_ID"]
        own = lineage.parent(self.project).plan
        self.sandboxed = not own or own.lineage.untrusted
        self.branch, self.checker = Branch(mission), Checker(mission)
        self.queue, self.accounts = MergeQueue(self.branch, self.checker), tasks.Accounts(self.project)
        self.most_checks = parallel.limit(self.project)
        self.remover = ThreadPoolExecutor(1)
        """Removes the worktrees of merged tasks, which takes longer than merging them."""
        self.removals: list[Future[None]] = []
        self.blamed: set[tuple[str, str]] = set()
        """The regressions that were sent back, as (task, by). Each is sent back only once."""
        with mission.plan_lock():
            self.roster = Roster(mission, self.id)
        self.has_checks = bool(self._gates_of_merged())
        """Whether any task has had something to pass. If none has, there is nothing to check again at the end."""

    def run(self) -> None:
        with self.remover, self.checker:
            self._pick_up()
            while True:
                for_quota = self.roster.waiting_for_quota()
                self._start_ready()
                if self.roster.under_way:
                    self.checker.run_ended.clear()
                    has_progressed = self._enqueue_finished() or self._merge_next()
                    self._look_at_spawns(for_quota, block=not has_progressed)
                elif self.roster.past.recheck_due:
                    self._recheck()
                elif self._close():
                    return

    def _pick_up(self) -> None:
        """Finish what a conductor that was killed may have left half done."""
        self.branch.unlock()
        past = self.roster.past
        logged = {event.get("task") for event in self.mission.events("merged")}
        for name in sorted(past.merged - logged):
            spawn_id = self.roster.latest(name).id if past.spawns[name] else None
            work = self.branch.work()
            merges = self.mission.events("merged")
            before = merges[-1].get("result") if merges else work.base.id
            self.mission.log("merged", task=name, spawn_id=spawn_id, base=before, result=work.result.id)
        for name in filter(past.is_done, past.merged):
            self._remove_worktrees(name)

    def _close(self) -> bool:
        """Record that this conductor starts nothing more, unless its plan has just changed."""
        self._await_removals()
        with self.mission.plan_lock():
            if self.roster.is_outdated() or self.roster.ready():
                return False
            self.mission.log("closed", conductor=self.id)
            return True

    # Starting tasks

    def _start_ready(self) -> None:
        with self.mission.plan_lock():
            if self.roster.is_outdated():
                self._read_plan_again()
            # Whoever gave an answer is waiting for the id of the new spawn, so that task needs no free place.
            for task in sorted(self.roster.ready(), key=lambda task: not self.roster.answer(task.id)):
                if self.roster.answer(task.id) or self._has_place_for(task):
                    self.roster.waiting.remove(task.id)
                    with self._failing_alone(task):
                        self._begin(task)
                elif not self.roster.waiting_for_quota():
                    break

    def _read_plan_again(self) -> None:
        former, self.roster = self.roster, Roster(self.mission, self.id)
        queued = (name for name in self.roster.under_way if name in self.queue)
        self.queue.keep_only([name for name in queued if self.roster.checks(name) == former.checks(name)])

    def _has_place_for(self, task: Task) -> bool:
        """Whether a task may start now. One that waits for a quota lends its place to a task on another account."""
        roster = self.roster
        if len(roster.under_way) < roster.plan.parallel:
            return True
        idle = roster.waiting_for_quota()
        if len(roster.under_way) - len(idle) >= roster.plan.parallel:
            return False
        spent = {account for name in idle for account in self.accounts.of(roster.spec, roster.tasks[name])}
        return not self.accounts.of(roster.spec, task) <= spent

    def _begin(self, task: Task) -> None:
        """Start a task. One that was answered, interrupted or reopened continues its spawn; any other starts afresh."""
        roster, answer = self.roster, self.roster.answer(task.id)
        latest = roster.latest(task.id) if roster.past.spawns[task.id] else None
        if latest and answer:
            # As a note it reaches later tasks, and this one too if it has to start afresh.
            question = questions.text_of(self.project, latest)
            self.mission.log("note", task=None, text=prompts.answer_note(task, question, answer["text"]))
            if self.branch.work_of(latest):
                return self._go_on(task, questions.answer_prompt(question, answer["text"]))
        if latest and latest.error in tasks.INTERRUPTIONS:
            has_begun = Folder.of(self.project, latest.id).turns.path.exists()
            if has_begun and self.branch.work_of(latest):
                return self._go_on(task, "")
        if latest and (reopened := roster.past.reopened.get(task.id)):
            work = self.branch.work()
            self.branch.hand_to(latest, work._replace(base=work.result))
            return self._go_on(task, prompts.after_regression(self.mission, task, reopened.broke, reopened.detail))
        prompt = prompts.first(self.mission, roster.plan, task, roster.past.spawns)
        return self._start(task, tasks.fresh(roster.spec, task, prompt))

    def _go_on(self, task: Task, prompt: str, *, is_sent_back: bool = False) -> None:
        """Continue a task's latest spawn. Once it has been sent back, it must pass all that the queue asks of it."""
        roster = self.roster
        request = tasks.continued(roster.spec, task, roster.latest(task.id), prompt)
        if roster.returns(task.id) or task.id in roster.past.reopened:
            request = request._replace(checks=roster.checks(task.id))
        self._start(task, request, is_sent_back=is_sent_back)

    def _start(self, task: Task, request: SpawnRequest, *, is_sent_back: bool = False) -> None:
        if changeable := self.roster.changeable_tests(task.id):
            request = request._replace(may_change_tests=changeable)
        base, asked = self.branch.work().result.id, self._with_answers(task)
        role = Role(base=base, mission_id=self.mission.id, task_id=task.id, task=asked)
        spawn = launch.start(self.project, request, role._replace(is_sent_back=is_sent_back)).spawn
        self.roster.past.spawns[task.id].append(spawn)
        self.roster.under_way.append(task.id)
        emit("notice", text=f"{task.id} started as {spawn.id}")

    def _with_answers(self, task: Task) -> str:
        """A task's own words, and the answers that it was given. Its examiner goes by these."""
        parts = [task.prompt]
        for spawn in self.roster.past.spawns[task.id]:
            if answer := self.roster.spec.answers.get(spawn.id):
                parts.append(questions.answer_prompt(questions.text_of(self.project, spawn), answer["text"]))
        return "\n\n".join(parts)

    # Following them

    def _look_at_spawns(self, for_quota: Sequence[str], *, block: bool) -> None:
        """Bring the running tasks up to date. With `block`, first wait until there is something to do."""
        roster = self.roster

        def has_news() -> bool:
            return self.checker.run_ended.is_set() or roster.is_outdated() or roster.waiting_for_quota() != for_quota

        names = [name for name in roster.under_way if not roster.latest(name).done]
        if names:
            live = [roster.latest(name) for name in names]
            seen = waiting.wait(self.project, live, math.inf if block else 0, any_one=True, until=has_news)
            for name, spawn in zip(names, seen, strict=True):
                roster.past.spawns[name][-1] = spawn
        elif block:
            self.checker.run_ended.wait(_LOOK_AGAIN)

    def _enqueue_finished(self) -> bool:
        """Put the tasks that have succeeded in the merge queue. Returns whether any task has given up its place."""
        roster, before = self.roster, len(self.roster.under_way)
        held = [name for name in roster.under_way if len(roster.returns(name)) >= _RETURNS_BEFORE_HOLD]
        admitted = set(held).difference(roster.waiting_for_quota()) or set(roster.under_way)
        self.queue.keep_only(admitted)
        finished = [name for name in roster.under_way if roster.latest(name).done and name not in self.queue]
        for task in sorted((roster.tasks[name] for name in finished), key=lambda task: -task.priority):
            spawn = roster.latest(task.id)
            if spawn.status == "succeeded":
                if task.id in admitted:
                    with self._failing_alone(task):
                        self._enqueue(task)
                continue
            roster.under_way.remove(task.id)
            if spawn.parent_id != self.id and spawn.error != "blocked":
                roster.waiting.insert(0, task.id)
            else:
                emit("notice", text=f"{task.id} {spawn.status} ({spawn.error})")
        return len(roster.under_way) < before

    def _enqueue(self, task: Task) -> None:
        spawn, last = self.roster.latest(task.id), self._last_return(task)
        if not (series := self.branch.work_of(spawn)):
            self._give_up(task, "conflict", f"its branch {spawn.branch} no longer exists")
        elif last and last.conflicts and not self.branch.changes_any(last.tip, series[-1].result.id, last.conflicts):
            self._give_up(task, "conflict", f"its agent did not resolve the conflict in {', '.join(last.conflicts)}")
        else:
            gate, past = self._gate(task.id), self.roster.past
            self.has_checks |= not gate.is_empty
            if self.has_checks and not past.recheck_due:
                self.mission.log("merging")
                self.roster.past = past._replace(recheck_due=True)
            self.queue.add(task.id, series, gate)

    # Merging them

    def _merge_next(self) -> bool:
        """Advance the merge queue, and act on its verdict if it has one. Returns whether a task has left it."""
        if not (decided := self.queue.advance(self._side_by_side())):
            return False
        task = self.roster.tasks[decided.task_id]
        self.roster.under_way.remove(task.id)
        with self._failing_alone(task):
            if isinstance(decided.verdict, Accepted):
                self._accept(task, decided.verdict)
            elif self._is_hopeless(task, decided, decided.verdict):
                self._give_up(task, decided.verdict.reason, decided.verdict.detail)
            else:
                self._send_back(task, decided.series, decided.verdict)
        return True

    def _is_hopeless(self, task: Task, decided: Decided, rejection: Rejection) -> bool:
        """Whether to give a rejected task up: it was sent back on this same tip, or changed nothing when sent back."""
        if rejection.reason == "harness_error":
            return True
        if not (last := self._last_return(task)):
            return False
        handed = [work.result.tree for work in decided.series if work.owner == self.mission.id][-1:]
        is_unchanged = handed == [decided.series[-1].result.tree]
        return last.tip == rejection.base.id or (is_unchanged and rejection.reason == "checks")

    def _accept(self, task: Task, accepted: Accepted) -> None:
        past, spawn = self.roster.past, self.roster.latest(task.id)
        self.mission.log("merged", task=task.id, spawn_id=spawn.id, base=accepted.base.id, result=accepted.result.id)
        past.merged.add(task.id)
        past.reopened.pop(task.id, None)
        emit("notice", text=f"{task.id} merged", fraction=len(past.merged) / len(self.roster.tasks))
        self._remove_worktrees(task.id)

    def _send_back(self, task: Task, series: Sequence[Work], rejection: Rejection) -> None:
        """Move a rejected task's work onto the mission's branch, and have its agent mend it there."""
        spawn, work, conflicts = self.roster.latest(task.id), series[-1], rejection.conflicts
        entry = Return(task.id, spawn.id, work.branch, work.result.id, rejection.base.id, conflicts)
        self.mission.log("returned", **entry._asdict(), reason=rejection.reason)
        self.roster.past.returns.append(entry)
        emit("notice", text=f"{task.id} goes back to its agent ({rejection.reason})")
        # Without markers, since that also works for deleted and binary files.
        self.branch.hand_to(spawn, syncing.onto(self.branch.repository, series, rejection.base, markers=False).work)
        if conflicts:
            self._go_on(
                task, prompts.after_conflict(self.mission, task, conflicts, self.branch.own_diff(work, conflicts))
            )
        else:
            self._go_on(task, prompts.after_failure(self.mission, task, rejection.detail), is_sent_back=True)

    # The end

    def _recheck(self) -> None:
        """Run the merged tasks' own checks on the branch. Under `intact`, a task that broke some gets them back."""
        roster = self.roster
        search = regressions.Search(self.branch, self.checker, self._side_by_side(), roster.is_outdated)
        try:
            found = search.find(self._gates_of_merged())
        except regressions.InterruptedSearchError:
            return
        for name in dict.fromkeys(each.by for each in found):
            if name in roster.tasks and roster.past.is_done(name) and roster.proof(name) in ("intact", "proven"):
                self._reopen(roster.tasks[name], [each for each in found if each.by == name])
        self.mission.log("rechecked", regressed=[{"task": each.task, "by": each.by} for each in found])
        with self.mission.plan_lock():
            self._read_plan_again()

    def _reopen(self, task: Task, broken: Sequence[Regression]) -> None:
        """Send a merged task back for the checks that it broke, or fail it if it was sent back for them before."""
        self._await_removals()  # Its worktree is about to be made again.
        failures = dict.fromkeys(f"$ {each.failure.command}\n{each.failure.excerpt}" for each in broken)
        names = [each.task for each in broken]
        reopened = Reopened(self.roster.latest(task.id).id, names, cut_middle("\n".join(failures), 12_000))
        self.mission.log("reopened", task=task.id, **reopened._asdict())
        pairs = {(name, task.id) for name in names}
        if pairs <= self.blamed:
            self._give_up(task, "checks", f"it still breaks the checks of {', '.join(names)}")
        else:
            emit("notice", text=f"{task.id} goes back to its agent (it broke the checks of {', '.join(names)})")
        self.blamed |= pairs

    # Shared by all stages

    @contextmanager
    def _failing_alone(self, task: Task) -> Generator[None, None, None]:
        """If the block raises an error, fail this task and let the mission go on. A spent budget still ends it."""
        try:
            yield
        except MeridianError as error:
            if isinstance(error, LimitReached) and error.code == "budget":
                raise
            self._give_up(task, "harness_error", f"{error.cause}. {error.next_step}")

    def _give_up(self, task: Task, reason: str, detail: str) -> None:
        spawns = self.roster.past.spawns[task.id]
        spawn_id = spawns[-1].id if spawns else None
        values = {"reason": reason, "detail": cut_middle(detail, 800), "conductor": self.id}
        self.mission.log("failed", task=task.id, spawn_id=spawn_id, **values)
        if task.id in self.roster.under_way:
            self.roster.under_way.remove(task.id)
        emit("notice", text=f"{task.id} failed ({reason})")

    def _remove_worktrees(self, task_id: str) -> None:
        """Remove a merged task's worktree, and those of its earlier tries that hold nothing."""
        for name in {lookup.name_of(each) for each in self.roster.past.spawns[task_id]}:
            self.removals.append(self.remover.submit(removal.remove_if_merged, self.project, name))

    def _await_removals(self) -> None:
        while self.removals:
            self.removals.pop().result()

    def _last_return(self, task: Task) -> Return | None:
        """The rejection by the merge queue that the task's latest spawn was started to mend, if any."""
        spawn = self.roster.latest(task.id)
        return next((each for each in reversed(self.roster.returns(task.id)) if each.spawn_id != spawn.id), None)

    def _gate(self, name: str) -> Gate:
        commands, proof = self.roster.checks(name), self.roster.proof(name)
        return queue.gate(
            self.mission, commands, sandboxed=self.sandboxed, proof=proof, hidden=self.roster.hidden_checks(name)
        )

    def _gates_of_merged(self) -> dict[str, Gate]:
        merged = (name for name in self.roster.tasks if self.roster.past.is_done(name))
        return {name: gate for name in merged if not (gate := self._gate(name)).is_empty}

    def _side_by_side(self) -> int:
        """How many versions may be checked at once."""
        return min(self.roster.plan.parallel, self.most_checks or self.roster.plan.parallel)
