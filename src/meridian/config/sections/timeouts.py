"""Time limits, in minutes."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    wait_minutes: Annotated[float, Arg("How long `wait` waits", low=0, env="MERIDIAN_WAIT_TIMEOUT_MINUTES")] = 30
    kill_grace_minutes: Annotated[
        float, Arg("The time between TERM and KILL", low=0, env="MERIDIAN_KILL_GRACE_MINUTES")
    ] = 2 / 60
    guardrail_minutes: Annotated[
        float, Arg("The time limit of each hook", low=0, env="MERIDIAN_GUARDRAIL_TIMEOUT_MINUTES")
    ] = 0.5
