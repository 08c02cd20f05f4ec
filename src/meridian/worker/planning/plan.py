"""A plan, and how far it has got."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from meridian.config.sections.worker import PlannerName
from meridian.shapes import Json, as_objects
from meridian.text import quote
from meridian.worker.messages import PlanStep

Status = Literal["pending", "in_progress", "completed", "failed"]


@dataclass
class Phase:
    """One part of a plan, which the agent does and reports on before it starts the next."""

    text: str
    status: Status = "pending"
    steps: list[str] = field(default_factory=list[str])
    """In a hierarchical plan, made when the phase is reached."""
    failure: str = ""
    report: str = ""


@dataclass
class TaskPlan:
    """The phases into which the worker has divided its task."""

    planner: PlannerName
    phases: list[Phase]
    replanned: bool = False

    @property
    def current(self) -> Phase | None:
        """The first phase that is not completed."""
        return next((phase for phase in self.phases if phase.status != "completed"), None)

    def outline(self) -> str:
        """The plan as the model sees it: every phase, and the steps of the current one."""
        lines: list[str] = []
        for number, phase in enumerate(self.phases, 1):
            done = " (done)" if phase.status == "completed" else ""
            lines.append(f"{number}. {phase.text}{done}")
            if phase is self.current:
                lines += [f"   - {step}" for step in phase.steps]
        return quote("\n".join(lines))

    def for_display(self) -> list[PlanStep]:
        return [{"text": phase.text, "status": phase.status, "steps": phase.steps} for phase in self.phases]

    def to_json(self) -> Json:
        return asdict(self)


def from_json(stored: Json) -> TaskPlan:
    return TaskPlan(stored["planner"], [Phase(**each) for each in as_objects(stored["phases"])], stored["replanned"])
