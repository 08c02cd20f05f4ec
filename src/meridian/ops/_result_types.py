"""The TypedDicts that operations return, as JSON Schema. This imports pydantic, so no short command may import it."""

from collections.abc import Iterable
from functools import reduce
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import typing_extensions
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from meridian.ops._operation import Operation
from meridian.shapes import Json

_copies: dict[type, Any] = {}


class _WithoutTitles(GenerateJsonSchema):
    """The title of a key would only repeat its name."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def of(operation: Operation) -> Any:
    """The type of what a remote caller gets: the operation's TypedDict, or a union of several.

    A list or a stream of them is left out, since only arguments of the command line ask for one.
    """
    returned = operation.function.__annotations__["return"]
    members = get_args(returned) if _is_union(returned) else (returned,)
    return _union([member for member in members if is_typeddict(member)] or [Json])


def adapter(result_type: Any) -> TypeAdapter[Any]:
    """Pydantic's validator for a result type."""
    return TypeAdapter(_for_pydantic(result_type))


def schemas(result_types: Iterable[Any], ref_template: str) -> tuple[dict[Any, Json], dict[str, Json]]:
    """The schema of each type, and the definitions that they refer to, by name."""
    by_type, shared = TypeAdapter[Any].json_schemas(
        [(each, "serialization", adapter(each)) for each in dict.fromkeys(result_types)],
        ref_template=ref_template,
        schema_generator=_WithoutTitles,
    )
    return {each: schema for (each, _), schema in by_type.items()}, shared.get("$defs", {})


def _union(members: Iterable[Any]) -> Any:
    return reduce(lambda left, right: left | right, members)


def _is_union(hint: Any) -> bool:
    return get_origin(hint) in (Union, UnionType)


def _for_pydantic(hint: Any) -> Any:
    """The same type, with each TypedDict in it replaced by one of typing_extensions.

    Before Python 3.12 pydantic takes no other kind, and typing_extensions is too slow for the operations to import.
    """
    if is_typeddict(hint):
        return _copies.get(hint) or _copy(hint)
    origin: Any = get_origin(hint)
    if origin is None or origin is Literal:
        return hint
    arguments = tuple(_for_pydantic(each) for each in get_args(hint))
    return _union(arguments) if _is_union(hint) else origin[arguments]


def _copy(original: Any) -> Any:
    make: Any = typing_extensions.TypedDict
    # It is noted before it has its keys, since a tree's type contains itself.
    copy = _copies[original] = make(original.__name__, {})
    copy.__doc__ = original.__doc__
    copy.__required_keys__ = original.__required_keys__
    copy.__annotations__ = {key: _for_pydantic(hint) for key, hint in get_type_hints(original).items()}
    return copy
