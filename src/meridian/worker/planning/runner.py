"""Work through a plan. A failed phase is retried with its failure, then planned anew, and then the plan is given up."""

from collections.abc import Callable
from typing import NamedTuple

from meridian.text import quote
from meridian.worker.planning import planners
from meridian.worker.planning.plan import Phase, TaskPlan
from meridian.worker.stop import Stuck


class PlanRunner(NamedTuple):
    """Has the agent work on each phase of a plan in turn."""

    plan: TaskPlan
    task: str
    ask: planners.Ask
    work: Callable[[str, str, bool], str]
    """Takes the instruction for the model, the phase's goal and whether it is the last; returns its report."""
    publish: Callable[[TaskPlan], None]
    is_terse: bool

    def run(self) -> str:
        """Do every unfinished phase, and return the report on the whole task."""
        while phase := self.plan.current:
            self._begin(phase)
            try:
                phase.report = self.work(self._instruction(phase), phase.text, phase is self.plan.phases[-1])
            except Stuck as stuck:
                self._recover(phase, stuck)
            else:
                phase.status = "completed"
            self.publish(self.plan)
        if self._reports_on_each_part:
            return "\n".join(f"{number}. {phase.report}" for number, phase in enumerate(self.plan.phases, 1))
        return self.plan.phases[-1].report

    @property
    def _reports_on_each_part(self) -> bool:
        """Whether the report is those of all parts. A small model's last one covers only its own."""
        return self.plan.planner == "rules" or self.is_terse

    def _begin(self, phase: Phase) -> None:
        phase.status = "in_progress"
        if self.plan.planner == "hierarchical" and not phase.steps:
            phase.steps = planners.steps_for(phase, self.plan, self.task, self.ask, is_terse=self.is_terse)
        self.publish(self.plan)

    def _instruction(self, phase: Phase) -> str:
        number = self.plan.phases.index(phase) + 1
        is_last = number == len(self.plan.phases) and not self._reports_on_each_part
        instruction = f"Do only part {number} now, then report on {'the whole task' if is_last else 'it'}."
        failure = f"\nThe last try at it failed:\n{quote(phase.failure)}" if phase.failure else ""
        return f"The plan:\n{self.plan.outline()}\n{instruction}{failure}"

    def _recover(self, phase: Phase, stuck: Stuck) -> None:
        """After a phase's first failure, leave it to be retried. After its second, plan anew or raise Stuck."""
        was_retry = bool(phase.failure)
        phase.failure = stuck.cause
        phase.status = "failed"
        if not was_retry:
            return
        plan = self.plan
        may_replan = plan.planner != "rules" and not plan.replanned
        finished = [each for each in plan.phases if each.status == "completed"]
        if may_replan and (steps := planners.another_way(phase, plan, self.task, self.ask)):
            plan.phases = finished + [Phase(step) for step in steps]
            plan.replanned = True
            return
        self.publish(plan)
        cause = f"part {len(finished) + 1} of the plan ({phase.text}) failed twice: {stuck.cause}"
        raise Stuck(stuck.reason, cause, f"The work of {len(finished)} finished parts is kept. {stuck.next_step}")
