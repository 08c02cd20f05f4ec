"""The result of one of the doctor's checks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from meridian.errors import MeridianError, explained
from meridian.store.project import Project


class Finding(NamedTuple):
    level: Literal["ok", "repaired", "warning", "error"]
    """An `error` stops Meridian from working. After a `warning` it works, perhaps with less."""
    detail: str
    fix: str = ""


Check = Callable[[Project], Iterable[Finding]]


def run(check: Check, project: Project) -> Iterator[Finding]:
    """A check's findings. An error in the check becomes its last finding, so that the other checks still run."""
    try:
        yield from check(project)
    except (MeridianError, OSError) as error:
        refusal = explained(error)
        yield Finding("error", refusal.cause, refusal.next_step)
