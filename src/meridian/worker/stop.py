"""The ways in which a turn ends without a report."""

from meridian.errors import MeridianError
from meridian.records.spawn import Reason

GAVE_UP = "GAVE UP:"
"""How the model is told to begin its reply when it cannot do the task."""


def gives_up(report: str) -> bool:
    return report.lstrip("*# \n").startswith(GAVE_UP)


class Stop(MeridianError):
    """Ends the turn as failed. `reason` becomes the spawn's failure reason."""

    def __init__(self, reason: Reason, cause: str, next_step: str) -> None:
        super().__init__(cause, next_step)
        self.reason: Reason = reason


class Stuck(Stop):
    """The model gave up or goes in circles. A plan may still recover from this."""
