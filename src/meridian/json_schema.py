"""JSON Schema for an operation's fields, as remote callers see them."""

from collections.abc import Iterable

from meridian.schema import REQUIRED, Field, Kind
from meridian.shapes import Json

_TYPES: dict[Kind, Json] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "str": {"type": "string"},
    "duration": {"anyOf": [{"type": "string"}, {"type": "number"}]},
    "list": {"type": "array", "items": {"type": "string"}},
    "map": {"type": "object", "additionalProperties": {"type": "string"}},
    "object": {"type": "object"},
}


def remote(fields: Iterable[Field]) -> list[Field]:
    """The fields that make sense away from a command line. Check a remote caller's arguments against these."""
    return [field for field in fields if not field.arg.local]


def of_fields(fields: Iterable[Field]) -> Json:
    """The schema of an object that holds these fields."""
    fields = list(fields)
    schema: Json = {"type": "object", "properties": {field.name: of_field(field) for field in fields}}
    if required := [field.name for field in fields if field.default is REQUIRED]:
        schema["required"] = required
    return schema | {"additionalProperties": False}


def of_field(field: Field) -> Json:
    """The schema of one field. An empty or false default is left out, to save the reading model's tokens."""
    schema: Json = _TYPES[field.kind] | {"description": _description(field)}
    if field.choices:
        choices = {"enum": list(field.choices)}
        schema |= {"items": schema["items"] | choices} if field.kind == "list" else choices
    if field.default and field.default is not REQUIRED:
        schema["default"] = field.default
    limits = {"minimum": field.arg.low, "maximum": field.arg.high}
    return schema | {key: limit for key, limit in limits.items() if limit is not None}


def _description(field: Field) -> str:
    """The field's help, without an ending such as "; - reads stdin", which applies only to a command line."""
    text = field.arg.help.partition("; -")[0]
    return f"{text} (90s, 5m, or minutes)" if field.kind == "duration" else text
