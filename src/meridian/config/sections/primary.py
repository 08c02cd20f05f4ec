"""The primary session."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    model: Annotated[str, Arg("Its model")] = ""
    harness: Annotated[str, Arg("Its harness")] = ""
    agent: Annotated[str, Arg("Its profile; else `defaults.primary_agent`")] = ""
    autocompact_pct: Annotated[int | None, Arg("How full its context gets before compaction", low=1, high=100)] = None
