"""The other projects that belong with this one."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    projects: Annotated[
        tuple[str, ...],
        Arg("Their folders, from this project's root. `session search --workspace` reads them too", guarded=True),
    ] = ()
