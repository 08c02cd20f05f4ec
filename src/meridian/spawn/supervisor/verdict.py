"""How a turn, an attempt or a whole spawn ended."""

from typing import Literal, NamedTuple

from meridian.records.spawn import Reason, Status


class Verdict(NamedTuple):
    reason: Reason | Literal["cancelled"] | None = None
    """None for success."""
    detail: str | None = None
    could_not_start: bool = False

    @property
    def status(self) -> Status:
        if not self.reason:
            return "succeeded"
        return "cancelled" if self.reason == "cancelled" else "failed"


class Judgement(NamedTuple):
    verdict: Verdict
    feedback: str = ""
    """What to tell the agent, if another try could help."""
