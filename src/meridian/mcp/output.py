"""A tool's output schema, and a result that fits it.

A client refuses a whole result that does not fit the schema, and may show the schema to its model. So the schema is
short and lenient: it gives each key's type, and leaves out descriptions, choices and which keys are required.
"""

from typing import Any

from jsonschema import Draft202012Validator

from meridian.ops import _result_types
from meridian.ops._operation import Operation
from meridian.shapes import Json

_DESCRIBED_LEVELS = 2
"""Keys are named for the result and for the objects in it, such as each spawn of a list, and no deeper."""


def schema(operation: Operation) -> Json:
    result_type = _result_types.of(operation)
    by_type, definitions = _result_types.schemas([result_type], "{model}")
    return _shortened([by_type[result_type]], definitions, _DESCRIBED_LEVELS)


def fitting(result: Json, output_schema: Json) -> Json:
    """The result without any key whose value has the wrong type, as one from a hand-edited file may have."""
    validator: Any = Draft202012Validator(output_schema)
    for error in list(validator.iter_errors(result)):
        path = list(error.absolute_path)
        while isinstance(path[-1], int):
            path.pop()
        *parents, key = path
        holder: Any = result
        for step in parents:
            holder = holder[step]
        holder.pop(key, None)
    return result


def _shortened(schemas: list[Json], definitions: dict[str, Json], levels: int) -> Json:
    """One schema without references that accepts whatever any of `schemas` accepts."""
    options = [option for each in schemas for option in _options(each, definitions)]
    if any("type" not in option for option in options):
        return {}
    types = list(dict.fromkeys(option["type"] for option in options))
    short: Json = {"type": types[0] if len(types) == 1 else types}
    if items := [option["items"] for option in options if "items" in option]:
        short["items"] = _shortened(items, definitions, levels)
    properties: dict[str, list[Json]] = {}
    for option in options:
        for key, described in option.get("properties", {}).items():
            properties.setdefault(key, []).append(described)
    if properties and levels:
        short["properties"] = {key: _shortened(each, definitions, levels - 1) for key, each in properties.items()}
    return short


def _options(described: Json, definitions: dict[str, Json]) -> list[Json]:
    """The members of a union, or else the schema itself, with references followed."""
    if "$ref" in described:
        return [definitions[described["$ref"]]]
    if "anyOf" in described:
        return [option for each in described["anyOf"] for option in _options(each, definitions)]
    return [described]
