"""`[harnesses.NAME]`: an agent program of your own, or settings for a built-in harness."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg


class Entry(NamedTuple):
    command: Annotated[
        tuple[str, ...], Arg("The program and its arguments; {model} and {prompt_file} are filled in", guarded=True)
    ] = ()
    protocol: Annotated[
        Literal["text", "acp", "built-in"],
        Arg("`text` reads a prompt and prints a report; `acp` speaks ACP; `built-in` acts as the harness NAME does"),
    ] = "text"
    fails_on: Annotated[str, Arg("A regular expression: output that matches means failure, even on exit 0")] = ""
    slots: Annotated[int | None, Arg("How many may run at once on this machine; the rest queue", low=1)] = None
