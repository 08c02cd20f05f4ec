"""Work through a plan. A failed phase is retried with its failure, then planned anew, and then the plan is given up."""

from collections.abc import Callable
from typing import NamedTuple

from meridian.text import quote
from meridian.worker.planning import planners
from meridian.worker.planning.plan import Phase, Plan
from meridian.worker.stop import Stuck


class Follower(NamedTuple):
    plan: Plan
    task: str
    ask: planners.Ask
    work: Callable[[str, str], str]
    """Takes the order for the model and the phase's goal; returns its report."""
    publish: Callable[[Plan], None]

    def run(self) -> str:
        while phase := self.plan.current:
            self._begin(phase)
            try:
                phase.report = self.work(self._order(phase), phase.text)
            except Stuck as stuck:
                self._recover(phase, stuck)
            else:
                phase.status = "completed"
            self.publish(self.plan)
        if self.plan.planner == "rules":
            return "\n".join(f"{number}. {phase.report}" for number, phase in enumerate(self.plan.phases, 1))
        return self.plan.phases[-1].report

    def _begin(self, phase: Phase) -> None:
        phase.status = "in_progress"
        if self.plan.planner == "hierarchical" and not phase.steps:
            phase.steps = planners.steps_for(phase, self.plan, self.task, self.ask)
        self.publish(self.plan)

    def _order(self, phase: Phase) -> str:
        number = self.plan.phases.index(phase) + 1
        is_last = number == len(self.plan.phases) and self.plan.planner != "rules"
        order = f"Do only part {number} now, then report on {'the whole task' if is_last else 'it'}."
        failure = f"\nThe last try at it failed:\n{quote(phase.failure)}" if phase.failure else ""
        return f"The plan:\n{self.plan.outline()}\n{order}{failure}"

    def _recover(self, phase: Phase, stuck: Stuck) -> None:
        was_retry, phase.failure, phase.status = bool(phase.failure), stuck.cause, "failed"
        if not was_retry:
            return
        plan, may_replan = self.plan, self.plan.planner != "rules" and not self.plan.replanned
        finished = [each for each in plan.phases if each.status == "completed"]
        if may_replan and (steps := planners.another_way(phase, plan, self.task, self.ask)):
            plan.phases, plan.replanned = [*finished, *map(Phase, steps)], True
            return
        self.publish(plan)
        cause = f"part {len(finished) + 1} of the plan ({phase.text}) failed twice: {stuck.cause}"
        raise Stuck(stuck.reason, cause, f"The work of {len(finished)} finished parts is kept. {stuck.next_step}")
