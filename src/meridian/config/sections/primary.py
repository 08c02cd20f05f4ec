"""The primary session."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    model: Annotated[str, Arg("The orchestrator's model")] = ""
    harness: Annotated[str, Arg("The orchestrator's harness")] = ""
    agent: Annotated[str, Arg("The orchestrator's profile; else `defaults.primary_agent`")] = ""
    autocompact_pct: Annotated[int | None, Arg("Compact the context when this percentage is full", low=1, high=100)] = (
        None
    )
