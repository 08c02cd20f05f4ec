"""The code that a task is likely to need, put before the model ahead of its first step."""

from meridian.errors import MeridianError
from meridian.search.code import cascade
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

    Every hit is named, as far as the room goes. What is left then goes to their text, best first.
    """
    if tokens < _LEAST_TOKENS:
        return ""
    # A small model reads the file that it is told of, and would then hold it twice.
    if tier is SMALL and any((context.root / name[:200]).is_file() for name in task.files):
        return ""
    try:
        hits = cascade.search(context.project, task.text, tier.hits, download=False, is_task=True)
    except (MeridianError, OSError) as error:
        context.channel.notice(f"Going on without retrieved code: {error}")
        return ""
    room = characters(tokens) - len(_HEADING)
    named: list[cascade.Hit] = []
    for hit in hits:
        size = len(quote(search.place(hit))) + 1
        if size <= room and context.may_read(hit.path):
            named.append(hit)
            room -= size
    shown: list[str] = []
    for hit in named:
        name, whole = quote(search.place(hit)), quote(f"{search.place(hit)}\n{hit.text}")
        text = whole if len(whole) - len(name) <= room else name
        shown.append(text)
        room -= len(text) - len(name)
    return "\n".join([_HEADING, *shown]) if shown else ""
