"""The spawn requests that stand for a plan's tasks."""

import json
from collections.abc import Collection
from typing import NamedTuple

from meridian.config.choices import LEVELS, Level
from meridian.errors import LimitReached, MeridianError
from meridian.mission.plan import MissionPlan, Task, Where
from meridian.mission.record import MissionSpec
from meridian.records.spawn import Spawn
from meridian.spawn import accounts
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import SpawnRequest
from meridian.spawn.starting import delegation
from meridian.store.project import Project

# After these the work so far is worth going on with. After any other failure a task starts afresh.
INTERRUPTIONS = ("orphaned", "cancelled", "budget", "timeout", "stalled", "quota", "auth")


class Admission(NamedTuple):
    level: Level
    """The highest permission level of any task."""
    warnings: list[str]


def fresh(spec: MissionSpec, task: Task, prompt: str) -> SpawnRequest:
    return SpawnRequest(prompt, worktree=True, sandbox=spec.sandbox, desc=task.id, **task.options)


def continued(spec: MissionSpec, task: Task, earlier: Spawn, prompt: str = "") -> SpawnRequest:
    """A request that goes on with the agent that did the work. After a race or a fallback, the plan names another."""
    same = {"model": None, "harness": None, "race": (), "skills": (), "context": "none", "issue": None}
    return fresh(spec, task, prompt)._replace(continue_from=earlier.id, **same)


def admit_all(
    project: Project, spec: MissionSpec, plan: MissionPlan, where: Where, only: Collection[str] | None = None
) -> Admission:
    """Validate each task's spawn request now, so that none is refused later. `only` limits that to some tasks."""
    levels: dict[str, Level] = {}
    warnings: list[str] = []
    budget = {"max_cost": plan.max_cost, "max_tokens": plan.max_tokens}
    for index, task in enumerate(plan.tasks):
        # Tasks with the same options are admitted only once.
        options = json.dumps(task.options)
        if options in levels or (only is not None and task.id not in only):
            continue
        request = fresh(spec, task._replace(options={**budget, **task.options}), task.prompt)
        try:
            admitted = admit(project, request._replace(checks=[*request.checks, *plan.checks]))
        except LimitReached:
            raise
        except MeridianError as error:
            raise MeridianError(f"{where(index, error.option or '')}: {error.cause}", error.next_step) from None
        levels[options] = admitted.plan.launch.sandbox
        warnings += admitted.warnings
    highest = LEVELS[max(map(LEVELS.index, levels.values()), default=0)]
    return Admission(highest, list(dict.fromkeys(warnings)))


class Accounts:
    """Tells on which accounts a task can run. Tasks with the same options are looked up only once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._known: dict[str, set[str]] = {}

    def of(self, spec: MissionSpec, task: Task) -> set[str]:
        """The accounts of a task's model, fallbacks and entrants. Empty if the task would be refused."""
        options = json.dumps(task.options)
        if options not in self._known:
            request = fresh(spec, task, task.prompt)
            try:
                requests = delegation.entrants(request) if request.race else [request]
                targets = [target for each in requests for target in admit(self._project, each).plan.targets]
                self._known[options] = {accounts.account(self._project, each) for each in targets}
            except MeridianError:
                self._known[options] = set()
        return self._known[options]
