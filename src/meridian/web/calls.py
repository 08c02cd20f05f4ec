"""Run operations for requests, off the event loop."""

import asyncio
import threading
from typing import Any, NamedTuple

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from meridian.errors import NotFound, UsageError
from meridian.ops import _waits
from meridian.process.threads import in_thread
from meridian.shapes import Json, as_object
from meridian.store.project import Project
from meridian.web import arguments, replies, warnings
from meridian.web.replies import Refusal
from meridian.web.routes import Route


class Served(NamedTuple):
    """What every request handler needs of the running server."""

    project: Project
    stopping: threading.Event
    """Set on Ctrl-C, so that streams and waits end rather than hold the server up."""


async def answer(served: Served, route: Route, request: Request) -> Response:
    warned = warnings.collect()
    response = await _response(served, route, request)
    response.headers.update(warnings.headers(warned))
    return response


async def _response(served: Served, route: Route, request: Request) -> Response:
    try:
        result = await _call(served, route, request, await arguments.read(request, route, served.project))
    except ClientDisconnect:
        return Response(status_code=400)
    except NotFound as error:
        # Only a route with an id in its path gives 404. An unknown name elsewhere, such as a model, gives 400.
        return replies.failure(error if route.in_path else UsageError(error.cause, error.next_step))
    except Exception as error:
        return replies.failure(error)
    # A merge that did not go through returns its conflicts and checks beside the error.
    return replies.reply(result, 409 if as_object(result).get("next_step") else 200)


async def _call(served: Served, route: Route, request: Request, values: Json) -> Any:
    disconnect = asyncio.create_task(_until_disconnect(request))

    def stop_if_abandoned(_: object) -> None:
        if served.stopping.is_set() or disconnect.done():
            raise Refusal(503, "the server is stopping", "The work goes on. Ask again once the server is back.")

    try:
        return await in_thread(lambda: _waits.call(served.project, route.operation, values, stop_if_abandoned))
    finally:
        disconnect.cancel()


async def _until_disconnect(request: Request) -> None:
    """Returns once the client has hung up."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
