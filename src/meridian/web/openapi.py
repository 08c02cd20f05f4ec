"""Each route's part of the OpenAPI document. Arguments derive from the operation; replies name their main keys."""

from typing import get_args

from meridian import json_schema
from meridian.records.spawn import Status
from meridian.schema import REQUIRED, Field
from meridian.shapes import Json
from meridian.web.routes import Route

_TEXT, _FLAG, _COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_MAYBE_TEXT, _MAYBE_NUMBER = {"type": ["string", "null"]}, {"type": ["number", "null"]}
_STATUS = {"enum": list(get_args(Status))}
_EXAMPLES = {"spawn_id": "p1", "mission_id": "m1", "session_id": "c1"}
_ERRORS = {
    "400": "The arguments are wrong",
    "401": "The token is missing or wrong",
    "403": "Host or Origin is refused",
    "404": "The path names nothing",
    "409": "It cannot be done as things stand",
    "413": "The body is too large",
    "414": "The URL is too long",
    "429": "A limit on the spawn tree, or on open requests, is reached",
    "503": "The server is stopping",
}


def _object(*parts: Json, **properties: Json) -> Json:
    properties = {name: each for part in parts for name, each in part["properties"].items()} | properties
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


_SPAWN = _object(
    spawn_id=_TEXT,
    status=_STATUS,
    model=_TEXT,
    **dict.fromkeys(("failure_reason", "agent", "desc", "parent_id", "started_at"), _MAYBE_TEXT),
    **dict.fromkeys(("duration_secs", "cost_usd"), _MAYBE_NUMBER),
)
_CHECKS, _PATHS = _list(_object(command=_TEXT, passed=_FLAG)), _list(_TEXT)
_APPROVAL = _object(spawn_id=_TEXT, approval_id=_TEXT, tool=_MAYBE_TEXT, input={})
_SESSION = _object(session_id=_TEXT, kind=_TEXT, title=_TEXT, status=_STATUS, latest_spawn_id=_TEXT, archived=_FLAG)
_MISSION = _object(mission_id=_TEXT, status=_TEXT, branch=_TEXT)
_TASKS = _list(_object(id=_TEXT, status=_TEXT, spawn_id=_MAYBE_TEXT, after=_list(_TEXT)))
_MERGE = _object(status=_TEXT, branch=_TEXT, target=_TEXT, checks=_CHECKS)
_FOUND = _object(results=_list(_object(spawn_id=_MAYBE_TEXT, snippet=_TEXT)))
_STARTED = _object(spawn_id=_TEXT, status=_TEXT, model=_TEXT) | {"required": ["status", "model"]}
_REPLIES: dict[str, Json] = {
    "spawn": _STARTED,
    "spawn continue": _STARTED,
    "chat say": _object(_STARTED, session_id=_TEXT),
    "spawn list": _object(spawns=_list(_SPAWN), truncated=_FLAG),
    "spawn show": _object(_SPAWN, report_body=_MAYBE_TEXT, changed_files=_PATHS, checks=_CHECKS, branch=_MAYBE_TEXT),
    "spawn tree": _object(spawns=_list(_object(_SPAWN, children=_list(_SPAWN), tree_cost_usd=_MAYBE_NUMBER))),
    "spawn log": _object(messages=_list(_object(index=_COUNT, role=_TEXT, content=_TEXT)), total_messages=_COUNT),
    "spawn send": _object(spawn_id=_TEXT, status={"enum": ["delivered", "queued", "refused"]}, detail=_TEXT),
    "chat events": _object(status=_STATUS, events=_list(_object(type=_TEXT)), cursor=_COUNT),
    "spawn checks": _object(checks=_CHECKS, output=_TEXT),
    "spawn diff": _object(known=_FLAG, changed_files=_PATHS, diff=_TEXT),
    "spawn wait": _object(spawns=_list(_object(_SPAWN, report=_MAYBE_TEXT)), timed_out=_FLAG),
    "spawn approve": _object(_APPROVAL, allowed=_FLAG),
    "spawn approvals": _object(approvals=_list(_APPROVAL)),
    "spawn cancel": _object(spawn_id=_TEXT, status=_STATUS),
    "spawn merge": _MERGE,
    "spawn overview": _object(spawns=_list(_object(_SPAWN, title=_TEXT)), approvals=_list(_APPROVAL), cursor=_COUNT),
    "events": _object(events=_list(_object(cursor=_COUNT)), cursor=_COUNT, more=_FLAG),
    "mission list": _object(missions=_list(_MISSION), truncated=_FLAG),
    "mission run": _MISSION | {"required": ["status"]},
    "mission show": _object(_MISSION, tasks=_TASKS),
    "mission wait": _object(_MISSION, tasks=_TASKS, timed_out=_FLAG, report=_TEXT),
    "mission resume": _MISSION,
    "mission cancel": _MISSION,
    "mission merge": _MERGE,
    "session list": _object(sessions=_list(_SESSION), truncated=_FLAG),
    "session show": _object(_SESSION, turns=_list(_object(_SPAWN, prompt=_MAYBE_TEXT, report=_MAYBE_TEXT))),
    "session archive": _object(session_id=_TEXT, archived=_FLAG),
    "report search": _FOUND,
    "session search": _FOUND,
    "code search": _object(results=_list(_object(path=_TEXT, start_line=_COUNT, end_line=_COUNT))),
}

PROJECT = _object(name=_TEXT, root=_TEXT, version=_TEXT)
SHARED: Json = {
    "security": [{"token": []}],
    "components": {
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        "schemas": {"Error": _object(error=_TEXT, next_step=_TEXT)},
    },
}


def of_route(route: Route) -> Json:
    by_name = {field.name: field for field in route.operation.fields}
    parameters = [
        _parameter(by_name[name], "path") | {"required": True, "example": _EXAMPLES[name]} for name in route.in_path
    ]
    described: Json = {
        "operationId": route.name.replace(" ", "_"),
        "summary": route.operation.summary,
        "tags": [route.path.split("/")[2]],
        "responses": responses(_REPLIES.get(route.name, _object())),
    }
    if route.method == "GET":
        return described | {"parameters": parameters + [_parameter(field, "query") for field in route.fields]}
    body = json_schema.of_fields(route.fields)
    content = {"application/json": {"schema": body}}
    return described | {"parameters": parameters, "requestBody": {"required": "required" in body, "content": content}}


def of_stream(route: Route) -> Json:
    return of_route(route) | {
        "operationId": "events_stream",
        "summary": "Follow the events as a server-sent stream. Each id is a cursor, which Last-Event-ID takes too.",
        "responses": responses({}, "text/event-stream"),
    }


def responses(success: Json, media_type: str = "application/json") -> Json:
    error = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    failures = {status: {"description": meaning, "content": error} for status, meaning in _ERRORS.items()}
    return {"200": {"description": "The result", "content": {media_type: {"schema": success}}}} | failures


def _parameter(field: Field, where: str) -> Json:
    return {
        "name": field.name,
        "in": where,
        "required": field.default is REQUIRED,
        "schema": json_schema.of_field(field),
    }
