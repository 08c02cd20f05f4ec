"""Read the spawn journal from a cursor, which is the offset of a line."""

import json
from itertools import islice, takewhile
from typing import Annotated, TypedDict

from meridian.errors import UsageError
from meridian.ops._operation import operation
from meridian.records import history
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn.running import reconcile
from meridian.store import files
from meridian.store.journal import Journal
from meridian.store.project import Project


class EventPage(TypedDict):
    """Each event is a journal line (see docs/reference/format.md), with its `spawn_id` and the `cursor` after it."""

    events: list[Json]
    cursor: int
    more: bool


def _text(result: EventPage) -> str:
    return "\n".join([*map(json.dumps, result["events"]), f"(next: --after {result['cursor']})"])


@operation("events", text=_text, listed=False)
def events(
    project: Project,
    after: Annotated[int, Arg("The cursor that the last call gave; 0 is the start", low=0)] = 0,
    limit: Annotated[int, Arg("At most this many", low=1, high=10_000)] = 500,
) -> EventPage:
    """Show each start, change and end of a spawn, in the order in which they were recorded."""
    journal = history.journal(project)
    if not _starts_a_line(journal, after):
        raise UsageError(f"{after} is not a cursor of this project", "Use one that a reply gave, or 0 for the start.")
    # A spawn that lost its supervisor would otherwise never get its last event.
    reconcile.active(project)
    lines = list(islice(takewhile(lambda line: line.complete, journal.lines(after)), limit + 1))
    page = lines[:limit]
    return {
        "events": [_shown(line.event, line.end) for line in page if line.event],
        "cursor": page[-1].end if page else after,
        "more": len(lines) > limit,
    }


def _starts_a_line(journal: Journal, offset: int) -> bool:
    if not 0 < offset <= files.size(journal.path):
        return offset == 0
    with open(journal.path, "rb") as file:
        file.seek(offset - 1)
        return file.read(1) == b"\n"


def _shown(event: Json, cursor: int) -> Json:
    public = {key: value for key, value in event.items() if key != "mark"}
    return public | {"spawn_id": event.get("id"), "cursor": cursor}
