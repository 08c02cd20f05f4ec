"""How `--review` judges a change. An agent could gain from changing any of these, so all need trust."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg, Duration


class Settings(NamedTuple):
    threshold: Annotated[
        float, Arg("The score, from 0 to 1, that a change needs to pass", low=0, high=1, guarded=True)
    ] = 0.8
    model: Annotated[str, Arg("The reviewer; else one of another family, if installed", guarded=True)] = ""
    typecheck: Annotated[str, Arg("The type checker's command; else the project's is found", guarded=True)] = ""
    lint: Annotated[str, Arg("The linter's command; else the project's is found", guarded=True)] = ""
    pages: Annotated[
        tuple[str, ...], Arg("HTML files to take screenshots of; else those that changed", guarded=True)
    ] = ()
    browser: Annotated[str, Arg("The path of Chromium or Chrome; else it is looked for on PATH", guarded=True)] = ""
    timeout: Annotated[
        Duration, Arg("The time limit of the reviewer, the linter and the type checker", guarded=True)
    ] = "15m"
