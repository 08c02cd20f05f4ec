"""The code that a task is likely to need, put before the model ahead of its first step."""

from meridian.errors import MeridianError
from meridian.text import quote
from meridian.worker.context.zones import characters
from meridian.worker.task import Task
from meridian.worker.tiers import SMALL, Tier
from meridian.worker.tools import search
from meridian.worker.tools.base import ToolContext

_HEADING = "Code that may be relevant:"
_LEAST_TOKENS = 30


def for_task(context: ToolContext, task: Task, tier: Tier, tokens: int) -> str:
    """Search for code that bears on the task, and return at most `tokens` of it as text for the model.

    A hit that is too long for the room that is left is only named.
    """
    if tokens < _LEAST_TOKENS:
        return ""
    # A small model reads the file that it is told of, and would then hold it twice.
    if tier is SMALL and any((context.root / name[:200]).is_file() for name in task.files):
        return ""
    try:
        hits = search.ranked(context, task.text[:2000], limit=tier.hits)
    except (MeridianError, OSError) as error:
        context.channel.notice(f"Going on without retrieved code: {error}")
        return ""
    room = characters(tokens) - len(_HEADING)
    shown: list[str] = []
    for hit in hits:
        if not context.may_read(hit.path):
            continue
        forms = (quote(f"{search.place(hit)}\n{hit.text}"), quote(search.place(hit)))
        if text := next((form for form in forms if len(form) < room), None):
            shown.append(text)
            room -= len(text) + 1
    return "\n".join([_HEADING, *shown]) if shown else ""
