"""The commands that must pass before a spawn counts as a success."""

from typing import Annotated, NamedTuple

from meridian.config.choices import ProofLevel
from meridian.schema import Arg, Duration


class Settings(NamedTuple):
    commands: Annotated[
        tuple[str, ...], Arg("The checks of a spawn whose flags and profile name none", guarded=True)
    ] = ()
    timeout: Annotated[Duration, Arg("The time limit of each check")] = "10m"
    retries: Annotated[
        int, Arg("How many more tries an agent gets after a failed check or review", low=0, high=100)
    ] = 2
    proof: Annotated[
        ProofLevel | None,
        Arg("The default of --proof", guarded=("off",)),
    ] = None
    grade_all: Annotated[
        bool, Arg("Whether `proof` has every check graded, as --proof does; if false, only known test runners are")
    ] = True
    parallel: Annotated[
        int | None,
        Arg("The most checks and set-up commands that run at once in the project; no limit by default", low=1),
    ] = None
