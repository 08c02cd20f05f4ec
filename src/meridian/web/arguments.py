"""An operation's arguments, from a request's path, query and body."""

import json
import os
from collections.abc import Sequence

from fastapi import Request

from meridian import schema
from meridian.errors import UsageError, suggest
from meridian.schema import Field
from meridian.shapes import Json, as_object
from meridian.store.project import Project
from meridian.text import one_line
from meridian.web.replies import Refusal
from meridian.web.routes import REPO_ROOT, Route

_LARGEST_BODY = 4 << 20
_LONGEST_URL = 8192
_MAY_HOLD_NUL = ("prompt", "text")


async def read(request: Request, route: Route, project: Project) -> Json:
    if len(request.scope["path"]) + len(request.scope["query_string"]) > _LONGEST_URL:
        raise Refusal(414, f"the URL is longer than {_LONGEST_URL} characters", "Send a shorter one.")
    if route.method == "GET":
        given = _query(request, route.fields)
    elif request.query_params:
        raise UsageError("a POST takes no query", "Put the arguments in the body, as a JSON object.")
    else:
        given = _parse(await _body(request))
    values: Json = {**route.defaults, **schema.check_all(route.fields, given), **request.path_params}
    for name, value in values.items():
        # Any other value may become a file name, a command or a variable, and none of those can hold a NUL.
        if name not in _MAY_HOLD_NUL and _holds_nul(value):
            raise UsageError(f"'{name}' holds a NUL character", "Take it out.")
    root = values.pop(REPO_ROOT.name, None)
    if root and os.path.realpath(project.root / os.path.expanduser(root)) != os.path.realpath(project.root):
        raise UsageError(f"this server serves only {project.root}", "Leave out repo_root, or run a server over there.")
    return values


def _holds_nul(value: object) -> bool:
    """Whether any string in the value, however deep, holds a NUL character."""
    without_backslashes = json.dumps(value).replace("\\\\", "")
    return "\\u0000" in without_backslashes


def _query(request: Request, fields: Sequence[Field]) -> Json:
    known = {field.name: field for field in fields}
    given: Json = {}
    for name in request.query_params:
        texts = request.query_params.getlist(name)
        if name not in known:
            next_step = suggest(name, known) if known else "This route takes none."
            raise UsageError(f"unknown parameter '{one_line(name, 60)}'", next_step)
        if known[name].kind == "list":
            given[name] = texts
        elif len(texts) > 1:
            raise UsageError(f"'{name}' is given {len(texts)} times", "Give it once.")
        else:
            given[name] = schema.from_text(known[name], texts[0], f"'{name}'")
    return given


async def _body(request: Request) -> bytes:
    too_large = Refusal(413, "the body is larger than 4 MiB", "Put the bulk in a file, and name it in `files`.")
    if int(request.headers.get("content-length", 0)) > _LARGEST_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_BODY:
            raise too_large
    return bytes(body)


def _parse(body: bytes) -> Json:
    try:
        value: object = json.loads(body.strip() or b"{}")
        # JSON can spell half of a surrogate pair, and NaN, which nothing below could store.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the body is not valid JSON: {one_line(str(error))}", "Send one object, in UTF-8.") from None
    if as_object(value) != value:
        raise UsageError("the body is not a JSON object", 'Send one such as {"prompt": "Fix the build"}.')
    return as_object(value)
