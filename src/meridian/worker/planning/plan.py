"""A plan, and how far it has got."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from meridian.config.sections.worker import PlannerName
from meridian.shapes import Json, as_objects
from meridian.text import quote

Status = Literal["pending", "in_progress", "completed", "failed"]


@dataclass
class Phase:
    text: str
    status: Status = "pending"
    steps: list[str] = field(default_factory=list[str])
    """In a hierarchical plan, made when the phase is reached."""
    failure: str = ""
    report: str = ""


@dataclass
class Plan:
    planner: PlannerName
    phases: list[Phase]
    replanned: bool = False

    @property
    def current(self) -> Phase | None:
        return next((phase for phase in self.phases if phase.status != "completed"), None)

    def outline(self) -> str:
        lines: list[str] = []
        for number, phase in enumerate(self.phases, 1):
            lines.append(f"{number}. {phase.text}{' (done)' * (phase.status == 'completed')}")
            lines += (f"   - {step}" for step in phase.steps if phase is self.current)
        return quote("\n".join(lines))

    def for_display(self) -> list[Json]:
        return [{"text": phase.text, "status": phase.status, "steps": phase.steps} for phase in self.phases]

    def to_json(self) -> Json:
        return asdict(self)


def from_json(stored: Json) -> Plan:
    return Plan(stored["planner"], [Phase(**each) for each in as_objects(stored["phases"])], stored["replanned"])
