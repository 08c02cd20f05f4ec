"""The code that a task is likely to need, put before the model ahead of its first step."""

from meridian.errors import MeridianError
from meridian.text import quote
from meridian.worker.context.zones import characters
from meridian.worker.task import Task
from meridian.worker.tiers import SMALL, Tier
from meridian.worker.tools import search
from meridian.worker.tools.base import Bench

_HEADING = "Code that may be relevant:"
_LEAST_TOKENS = 30


def for_task(bench: Bench, task: Task, tier: Tier, tokens: int) -> str:
    """A hit too long for the room that is left is still named. Notes from memory come with the task itself."""
    # A small model reads the file that it is told of, and would then hold it twice.
    if tokens < _LEAST_TOKENS or (tier is SMALL and any((bench.root / name[:200]).is_file() for name in task.files)):
        return ""
    try:
        hits = search.ranked(bench, task.text[:2000], limit=tier.hits)
    except (MeridianError, OSError) as error:
        bench.channel.notice(f"Going on without retrieved code: {error}")
        return ""
    room, shown = characters(tokens) - len(_HEADING), list[str]()
    for hit in (hit for hit in hits if bench.may_read(hit.path)):
        forms = (quote(f"{search.place(hit)}\n{hit.text}"), quote(search.place(hit)))
        if text := next((form for form in forms if len(form) < room), None):
            shown.append(text)
            room -= len(text) + 1
    return "\n".join([_HEADING, *shown]) if shown else ""
