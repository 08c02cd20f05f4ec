"""The application: the routes, the OpenAPI document and the console's files, behind the guard."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp

from meridian import __version__
from meridian.shapes import Json
from meridian.text import one_line
from meridian.web import calls, openapi, replies, stream
from meridian.web.calls import Served
from meridian.web.guard import Access, Guard
from meridian.web.replies import Refusal
from meridian.web.routes import ROUTES

Handler = Callable[[Request], Awaitable[Response]]

_CONSOLE = Path(__file__).with_name("console")
# The types of the console's files. A system's own table may have none, or a wrong one, for JavaScript.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def build(served: Served, access: Access) -> ASGIApp:
    # `openapi_url=None` turns off FastAPI's documentation pages, which would load scripts from other sites.
    app = FastAPI(title="Meridian", version=__version__, openapi_url=None, redirect_slashes=False)
    app.add_exception_handler(HTTPException, _no_route)
    document = openapi.Document([*ROUTES, stream.ROUTE])
    _add_api(app, served, document)
    document_text = replies.dumps(app.openapi() | document.shared())
    for path in ("/api/openapi.json", "/openapi.json"):
        _add(app, "GET", path, _constant(document_text, "application/json"))
    console = _console_files()
    for path, file in console.items():
        _add(app, "GET", path, _constant(file.read_bytes(), _MEDIA_TYPES[file.suffix]))
    return Guard(app, access, public=console)


def _add_api(app: FastAPI, served: Served, document: openapi.Document) -> None:
    for route in ROUTES:
        _add(app, route.method, route.path, partial(calls.answer, served, route), document.of_route(route))
    _add(app, "GET", stream.ROUTE.path, partial(stream.answer, served), document.of_stream(stream.ROUTE))
    root = served.project.root
    project = openapi.ServedProject(name=root.name, root=str(root), version=__version__)
    _add(app, "GET", "/api/project", _constant(replies.dumps(project), "application/json"), document.of_project())


def _add(app: FastAPI, method: str, path: str, handler: Handler, described: Json | None = None) -> None:
    async def endpoint(request: Request) -> Response:
        return await handler(request)

    app.add_api_route(
        path,
        endpoint,
        methods=[method],
        response_class=Response,
        openapi_extra=described,
        include_in_schema=bool(described),
    )


def _constant(content: str | bytes, media_type: str) -> Handler:
    async def handler(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return handler


def _console_files() -> dict[str, Path]:
    found = (file for file in _CONSOLE.rglob("*") if file.suffix in _MEDIA_TYPES)
    return {f"/{file.relative_to(_CONSOLE).as_posix()}".removesuffix("index.html"): file for file in found}


async def _no_route(request: Request, _: Exception) -> Response:
    path = one_line(request.scope["path"], 80)
    routes = (route for route in request.app.routes if route.matches(request.scope)[0] is Match.PARTIAL)
    if allowed := ", ".join(sorted(method for route in routes for method in route.methods)):
        return replies.failure(Refusal(405, f"{path} takes no {request.method}", f"Use {allowed}.", {"Allow": allowed}))
    return replies.failure(Refusal(404, f"there is no route {path}", "GET /api/openapi.json lists them."))
