"""What a conductor knows of its tasks: the plan, the past, and which tasks wait or are under way.

All of it is read from what is stored. So any conductor can follow any other, and one whose plan has changed reads anew.
"""

from collections.abc import Sequence
from typing import cast, get_args

from meridian.config.choices import ProofLevel
from meridian.mission import plan, queue, state
from meridian.mission.plan import Task
from meridian.mission.record import Answer, Mission
from meridian.mission.state import Return
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import as_list
from meridian.spawn.plan import kept, kept_checks
from meridian.verify.hidden import Hidden


class Roster:
    def __init__(self, mission: Mission, conductor_id: str) -> None:
        """Read the mission's plan and past. Call it with the plan's lock held."""
        self._mission, self._project, self._conductor_id = mission, mission.project, conductor_id
        self._stamp = mission.spec_stamp()
        self.spec = mission.spec()
        self.plan, self.past = self.spec.plan(), state.past(mission)
        self.tasks = {task.id: task for task in plan.by_urgency(self.plan.tasks)}
        left = [name for name in self.tasks if not self.past.is_done(name)]
        self.under_way = [name for name in left if self._is_under_way(name)]
        """The tasks that are running or in the merge queue. Each takes a place until it is merged or fails."""
        self.waiting = [name for name in left if name not in self.under_way and self._may_start(name)]

    def is_outdated(self) -> bool:
        """Whether the plan was edited, or a question answered, since this was read."""
        return self._mission.spec_stamp() != self._stamp

    def ready(self) -> list[Task]:
        """The waiting tasks whose dependencies are all merged, most urgent first."""
        return [self.tasks[name] for name in self.waiting if self.past.merged.issuperset(self.tasks[name].after)]

    def latest(self, name: str) -> Spawn:
        return self.past.spawns[name][-1]

    def waiting_for_quota(self) -> list[str]:
        live = (name for name in self.under_way if not self.latest(name).done)
        return [name for name in live if Folder.of(self._project, self.latest(name).id).resumes_at.exists()]

    def answer(self, name: str) -> Answer | None:
        """The answer with which a blocked task is to go on."""
        return self.spec.answers.get(self.latest(name).id) if self.past.spawns[name] else None

    def returns(self, name: str) -> list[Return]:
        """The times that a task was sent back since it last started afresh."""
        return [each for each in self.past.returns if (each.task, each.branch) == (name, self.latest(name).branch)]

    def checks(self, name: str) -> list[str]:
        """What a task must pass to be merged: the mission's checks, its own, and those that it has to mend."""
        broke = self.past.reopened[name].broke if name in self.past.reopened else ()
        own = (command for each in (name, *broke) if each in self.tasks for command in self._own_checks(each))
        return list(dict.fromkeys([*self.plan.checks, *own]))

    def hidden_checks(self, name: str) -> Sequence[Hidden]:
        """The hidden checks that a task must pass to be merged. They come from the same places as its `checks`."""
        broke = self.past.reopened[name].broke if name in self.past.reopened else ()
        spawns = [self.latest(each) for each in (name, *broke) if self.past.spawns[each]]
        own = [command for spawn in spawns for command in kept_checks(self._project, spawn).hidden]
        return queue.hidden_checks(self.spec, spawns[0] if spawns else None, own)

    def proof(self, name: str) -> ProofLevel:
        """The `--proof` level that the task had from the plan, its profile or the config."""
        spawns = self.past.spawns[name]
        level = kept(self._project, spawns[-1]).get("proof") if spawns else None
        return cast(ProofLevel, level) if level in get_args(ProofLevel) else "report"

    def changeable_tests(self, name: str) -> list[str]:
        """All the tests that a task may change, if an answer to it has allowed some; else empty."""
        asked = (self.spec.answers.get(spawn.id) for spawn in self.past.spawns[name])
        if not (allowed := [glob for answer in asked if answer for glob in answer["may_change_tests"]]):
            return []
        before = as_list(kept(self._project, self.latest(name)).get("may_change_tests"))
        return list(dict.fromkeys([*before, *self.tasks[name].options.get("may_change_tests", ()), *allowed]))

    def _own_checks(self, name: str) -> Sequence[str]:
        """The checks that a task had from the plan, its profile or the config."""
        if planned := self.tasks[name].options.get("checks"):
            return planned
        return kept_checks(self._project, self.latest(name)).commands if self.past.spawns[name] else ()

    def _is_under_way(self, name: str) -> bool:
        if not self.past.spawns[name]:
            return False
        latest, failure = self.latest(name), self.past.failures.get(name, {})
        if name in self.past.reopened and self.past.reopened[name].spawn_id == latest.id:
            return False
        is_final = failure.get("reason") != "harness_error" or failure.get("conductor") == self._conductor_id
        was_rejected = failure.get("spawn_id") == latest.id and is_final
        return not latest.done or (latest.status == "succeeded" and not was_rejected)

    def _may_start(self, name: str) -> bool:
        """False for a task that waits for an answer, and for one that has failed under this conductor."""
        latest = self.latest(name) if self.past.spawns[name] else None
        if latest and latest.error == "blocked":
            return self.answer(name) is not None
        failure = self.past.failures.get(name)
        if failure and failure.get("spawn_id") == (latest.id if latest else None):
            return failure.get("conductor") != self._conductor_id
        return not latest or latest.status == "succeeded" or latest.parent_id != self._conductor_id
