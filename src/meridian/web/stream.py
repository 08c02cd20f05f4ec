"""The journal's events as a server-sent stream."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from meridian import schema
from meridian.errors import MeridianError
from meridian.process.threads import in_thread
from meridian.records import history
from meridian.shapes import Json
from meridian.store import files
from meridian.web import arguments, replies
from meridian.web.calls import Served
from meridian.web.routes import Route

ROUTE = Route("GET", "/api/events/stream", "events", ("limit",))
_POLL_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 10
_KEEP_ALIVE_COMMENT = ":\n\n"


async def answer(served: Served, request: Request) -> Response:
    try:
        values = await arguments.read(request, ROUTE, served.project)
        if last := request.headers.get("last-event-id"):
            values["after"] = schema.from_text(ROUTE.fields[0], last, "Last-Event-ID")
        # The first page is read before the headers go out, so that a bad cursor gets an error.
        first = await _page(served, values.get("after", 0))
    except Exception as error:
        return replies.failure(error)
    return StreamingResponse(_messages(served, first), media_type="text/event-stream")


async def _page(served: Served, after: int) -> Json:
    return await in_thread(lambda: ROUTE.operation.call(served.project, {"after": after}))


async def _messages(served: Served, page: Json) -> AsyncIterator[str]:
    journal, size = history.journal(served.project).path, page["cursor"]
    while True:
        events = "".join(f"id: {each['cursor']}\ndata: {replies.dumps(each)}\n\n" for each in page["events"])
        yield events or _KEEP_ALIVE_COMMENT
        if not page["more"]:
            size = await _wait_for_new_size(served, journal, size)
        if served.stopping.is_set():
            return
        try:
            page = await _page(served, page["cursor"])
        except (MeridianError, OSError):
            return  # The journal was replaced or cannot be read. The client learns which when it connects again.


async def _wait_for_new_size(served: Served, journal: Path, size: int) -> int:
    """Return the journal's size once it changes, a keep-alive is due, or the server stops."""
    deadline = time.monotonic() + _KEEP_ALIVE_SECONDS
    while (now := files.size(journal)) == size and not served.stopping.is_set() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return now
