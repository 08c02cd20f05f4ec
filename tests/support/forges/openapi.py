"""GitHub's own OpenAPI description, as a check on what is sent to its stand-in and on what that answers."""

import json
from functools import cache

from jsonschema import Draft4Validator

from support import TOOLS, need

_FILE = TOOLS / "github-openapi/node_modules/@octokit/openapi/generated/api.github.com.json"
_BLANKS = {"integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def description():
    need(_FILE.exists(), "GitHub's OpenAPI description, which scripts/test installs")
    return json.loads(_FILE.read_bytes())


def complete(schema_name, /, **fields):
    """An object of a named schema: these fields, which the schema must know, and blanks for others that it requires."""
    assert not (unknown := fields.keys() - _named(schema_name)["properties"].keys()), f"{schema_name} has no {unknown}"
    return _blank_of(schema_name) | fields


def check_request(method, template, request):
    operation = description()["paths"][template][method.lower()]
    parameters = [_resolved(each) for each in operation.get("parameters", [])]
    in_query = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
    for name, text in request.query.items():
        assert name in in_query, f"{method} {template} takes no {name}"
        Draft4Validator(in_query[name]).validate(int(text) if in_query[name].get("type") == "integer" else text)
    if request.content:
        schema = _resolved(operation["requestBody"]["content"]["application/json"]["schema"])
        assert not (unknown := request.json().keys() - schema["properties"].keys()), f"{template} takes no {unknown}"
        Draft4Validator(schema).validate(request.json())


def check_reply(method, template, reply):
    validator = _reply_validator(method, template, reply.status)
    if validator:
        # A list is checked item by item, so that an item that has not changed is checked only once.
        for part in [[item] for item in reply.body] if isinstance(reply.body, list) else [reply.body]:
            _check_once(method, template, reply.status, json.dumps(part))


@cache
def _check_once(method, template, status, text):
    _reply_validator(method, template, status).validate(json.loads(text))


@cache
def _reply_validator(method, template, status):
    responses = description()["paths"][template][method.lower()]["responses"]
    if str(status) not in responses:
        # Any call can fail for want of rights, but the description lists that only for some.
        assert status in (401, 403, 404), f"{method} {template} never answers {status}"
        return Draft4Validator(_named("basic-error"))
    content = _resolved(responses[str(status)]).get("content")
    return content and Draft4Validator(content["application/json"]["schema"])


@cache
def _named(name):
    return _resolved({"$ref": f"#/components/schemas/{name}"})


@cache
def _blank_of(name):
    return _blank({**_named(name), "type": "object"})


@cache
def _referenced(reference):
    found = description()
    for key in reference.split("/")[1:]:
        found = found[key]
    return _resolved(found)


def _resolved(value):
    """A part of the description as plain JSON Schema: references written out, and `nullable` as a type."""
    if isinstance(value, list):
        return [_resolved(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return _referenced(value["$ref"])
    plain = {key: _resolved(each) for key, each in value.items() if key not in ("example", "examples")}
    if value.get("nullable") is not True:
        return plain
    if "type" not in plain:
        return {"anyOf": [{"type": "null"}, plain]}
    return plain | {"type": [plain["type"], "null"]} | ({"enum": [*plain["enum"], None]} if "enum" in plain else {})


def _blank(schema):
    kind = schema.get("type")
    if isinstance(kind, list) or kind == "null":
        return None
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return _blank(alternatives[0])
    if "enum" in schema:
        return schema["enum"][0]
    if kind == "string":
        return "2020-01-01T00:00:00Z" if schema.get("format") == "date-time" else "x"
    if kind in _BLANKS:
        return _BLANKS[kind]
    return {name: _blank(schema["properties"][name]) for name in schema.get("required", [])}
