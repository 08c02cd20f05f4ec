"""What a confined spawn may reach besides its own folder."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    network: Annotated[
        Literal["open", "limited"],
        Arg("`open`, or `limited` to the model's address and `hosts`", guarded=("open",)),
    ] = "open"
    hosts: Annotated[
        tuple[str, ...], Arg("What a limited network allows: HOST, HOST:PORT or *.DOMAIN", guarded=True)
    ] = ()
    writable: Annotated[tuple[str, ...], Arg("Further files or folders that the spawn may write", guarded=True)] = ()
    readable: Annotated[
        tuple[str, ...], Arg("Credential stores that the spawn may read, such as ~/.aws", guarded=True)
    ] = ()
    hidden: Annotated[tuple[str, ...], Arg("Further files or folders that the spawn may not read", guarded=True)] = ()
