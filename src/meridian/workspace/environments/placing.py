"""Put copies in a worktree. Each is made in a staging folder and then renamed, so one that is in its place is whole."""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.text import duration
from meridian.workspace import snapshot
from meridian.workspace.environments.base import Copy, Sharing, Survey, is_a_tools
from meridian.workspace.environments.copying import Copier, StoppedError
from meridian.workspace.environments.relocation import Relocation

_STAGING = ".meridian-copying"


class Failure(NamedTuple):
    source: Path
    cause: str


def place(
    survey: Survey, copies: Sequence[Copy], *, limit: float, keep_going: Callable[[], bool], sharing: Sharing
) -> list[Failure]:
    """Make those of the copies that the worktree lacks, within `limit` seconds."""
    staging, deadline = survey.worktree.top / _STAGING, time.monotonic() + limit
    relocation = Relocation(survey.main.top, survey.worktree.top, {each.source: each.target for each in copies})
    copier = Copier(relocation, lambda: time.monotonic() < deadline and keep_going(), sharing)
    failures: list[Failure] = []
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        (staging / ".gitignore").write_text("*\n")
        for number, wanted in enumerate(copies):
            if not wanted.is_needed:
                continue
            staged = staging / str(number)
            try:
                copier.copy(wanted, staged)
                _finish(survey, wanted, staged, relocation)
            except (OSError, StoppedError) as error:
                shutil.rmtree(staged, ignore_errors=True)
                cause = str(error) if isinstance(error, OSError) else f"it took over {duration(limit)}"
                failures.append(Failure(wanted.source, cause))
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return failures


def _finish(survey: Survey, wanted: Copy, staged: Path, relocation: Relocation) -> None:
    """Adapt a copy, keep it from being taken for the agent's work, and move it into place."""
    if wanted.adapt:
        wanted.adapt(staged, relocation)
    made = [staged]
    if staged.is_dir():
        (staged / ".gitignore").unlink(missing_ok=True)
        (staged / ".gitignore").write_text("*\n")
        # Nothing in an environment is ever taken for work, so its many files need no note.
        made = [] if is_a_tools(wanted.source) or is_a_tools(wanted.target) else list(staged.rglob("*"))
    path = wanted.target.relative_to(survey.worktree.top)
    if not wanted.target.parent.resolve().is_relative_to(survey.worktree.top):
        raise OSError(f"{path.parent} is a link that leads out of the worktree")
    snapshot.note_arrivals(survey.worktree, {str(path / file.relative_to(staged)): file for file in made})
    wanted.target.parent.mkdir(parents=True, exist_ok=True)
    staged.rename(wanted.target)
