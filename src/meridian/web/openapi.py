"""The parts of the OpenAPI document. Arguments derive from an operation's parameters, and replies from its result."""

from collections.abc import Sequence
from typing import TypedDict

from meridian import json_schema
from meridian.ops import _result_types
from meridian.schema import REQUIRED, Field
from meridian.shapes import Json
from meridian.web.routes import Route

_EXAMPLES = {"item_id": "p1", "spawn_id": "p1", "mission_id": "m1", "session_id": "c1"}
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


class Error(TypedDict):
    error: str
    next_step: str


class ServedProject(TypedDict):
    name: str
    root: str
    version: str


class Document:
    """Describes routes. All of them share one set of named schemas."""

    def __init__(self, routes: Sequence[Route]) -> None:
        result_types = [Error, ServedProject, *(_result_types.of(route.operation) for route in routes)]
        self._replies, self._named = _result_types.schemas(result_types, "#/components/schemas/{model}")

    def shared(self) -> Json:
        """The keys at the top of the document that FastAPI does not make."""
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        return {"security": [{"token": []}], "components": {"securitySchemes": schemes, "schemas": self._named}}

    def of_route(self, route: Route) -> Json:
        by_name = {field.name: field for field in route.operation.fields}
        in_path = [
            _parameter(by_name[name], "path") | {"required": True, "example": _EXAMPLES[name]} for name in route.in_path
        ]
        described: Json = {
            "operationId": route.name.replace(" ", "_"),
            "summary": route.operation.summary,
            "tags": [route.path.split("/")[2]],
            "responses": self._responses(self._replies[_result_types.of(route.operation)]),
        }
        if route.method == "GET":
            return described | {"parameters": in_path + [_parameter(field, "query") for field in route.fields]}
        body = json_schema.of_fields(route.fields)
        content = {"application/json": {"schema": body}}
        return described | {"parameters": in_path, "requestBody": {"required": "required" in body, "content": content}}

    def of_stream(self, route: Route) -> Json:
        return self.of_route(route) | {
            "operationId": "events_stream",
            "summary": "Follow the events as a server-sent stream. Each id is a cursor, which Last-Event-ID takes too.",
            "responses": self._responses({}, "text/event-stream"),
        }

    def of_project(self) -> Json:
        return {
            "operationId": "project",
            "summary": "Name the project that is served.",
            "tags": ["project"],
            "responses": self._responses(self._replies[ServedProject]),
        }

    def _responses(self, success: Json, media_type: str = "application/json") -> Json:
        error = {"application/json": {"schema": self._replies[Error]}}
        failures = {status: {"description": meaning, "content": error} for status, meaning in _ERRORS.items()}
        return {"200": {"description": "The result", "content": {media_type: {"schema": success}}}} | failures


def _parameter(field: Field, where: str) -> Json:
    return {
        "name": field.name,
        "in": where,
        "required": field.default is REQUIRED,
        "schema": json_schema.of_field(field),
    }
