"""Where the project's issues and pull requests are. Each key is found from the remote `origin` where it can be."""

from typing import Annotated, Literal, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    kind: Annotated[
        Literal["github", "gitlab", "gitea", "forgejo"] | None, Arg("The forge's software", guarded=True)
    ] = None
    url: Annotated[str, Arg("The forge's address, such as https://git.example.com", guarded=True)] = ""
    repo: Annotated[str, Arg("The repository, as OWNER/NAME", guarded=True)] = ""
