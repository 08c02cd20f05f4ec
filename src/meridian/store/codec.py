"""Convert named tuples to JSON and back, guided by their annotations.

Reading is tolerant, because the files may be damaged or come from another version: a field of the wrong type gets its
default, a list loses its bad items, and unknown keys are ignored.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

from meridian.shapes import Json

T = TypeVar("T")


class MismatchError(ValueError):
    """A JSON value does not have the type that was asked for."""


def encode(value: Any) -> Any:
    """The JSON form of a value. Each named tuple in it becomes an object."""
    if hasattr(value, "_asdict"):
        return encode(value._asdict())
    if isinstance(value, dict):
        return {key: encode(item) for key, item in cast(Json, value).items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in cast(list[Any], value)]
    return value


def decode(record: type[T], stored: object) -> T:
    """The named tuple that `stored` describes. Raises MismatchError if a field with no default cannot be read."""
    names: Sequence[str] = cast(Any, record)._fields
    if isinstance(stored, list):  # 0.1.0 stored some records by position.
        given = dict(zip(names, cast(list[Any], stored), strict=False))
    elif isinstance(stored, dict):
        given = cast(Json, stored)
    else:
        raise MismatchError(record)
    values: Json = {}
    defaults: Json = cast(Any, record)._field_defaults
    for name in names:
        if name not in given and name in defaults:
            continue
        try:
            values[name] = convert(record.__annotations__[name], given.get(name))
        except MismatchError:
            if name not in defaults:
                raise
    return record(**values)


def convert(hint: Any, value: Any) -> Any:
    """A JSON value as the type `hint`. Raises MismatchError if it is not one."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if hasattr(hint, "_fields"):
        return decode(hint, value)
    if origin in (Union, UnionType):
        for option in arguments:
            with suppress(MismatchError):
                return convert(option, value)
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin in (Sequence, list):
        if isinstance(value, list):
            by_position = dict(enumerate(cast(list[Any], value)))
            return list(_convert_each(arguments[0], by_position).values())
    elif origin in (Mapping, dict):
        if isinstance(value, dict):
            return _convert_each(arguments[1], cast(Json, value))
    elif type(value) is hint or (hint is float and type(value) is int):
        return cast(Any, value)
    raise MismatchError(hint)


def _convert_each(hint: Any, items: Mapping[T, Any]) -> dict[T, Any]:
    """Convert the values of a mapping, leaving out those that do not have the type."""
    converted: dict[T, Any] = {}
    for key, item in items.items():
        with suppress(MismatchError):
            converted[key] = convert(hint, item)
    return converted
