"""Where worktrees go, and what a new one needs besides the files that git brings."""

from typing import Annotated, NamedTuple

from meridian.schema import Arg


class Settings(NamedTuple):
    copy: Annotated[
        tuple[str, ...], Arg("Ignored files or folders to copy in, such as .env; patterns work. Never committed")
    ] = ()
    setup: Annotated[
        tuple[str, ...], Arg("Commands to run in a new worktree before the agent starts", guarded=True)
    ] = ()
    folder: Annotated[
        str | None, Arg("Where worktrees are made; else ~/.local/state/meridian/worktrees", guarded=True)
    ] = None
