"""What a foreground spawn says on stderr while it runs."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    verbosity: Annotated[
        Literal["quiet", "normal", "verbose", "debug"],
        Arg("`quiet`: nothing; `normal`: progress on a terminal; `verbose`: the transcript; `debug`: raw output"),
    ] = "normal"
    show: Annotated[
        tuple[str, ...], Arg("Limits `verbose` to these kinds of message: assistant, tool, result, error")
    ] = ()
