"""Typed fields, read from annotations. Flags, tool schemas, routes and config keys all derive from them.

A record here is a named tuple: `dataclasses` and pydantic are too slow to import for commands such as `spawn`.
Annotations are not evaluated from strings, so a module that declares fields must not use `from __future__ import
annotations`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from meridian.errors import UsageError, suggest
from meridian.shapes import Json, as_list, as_object
from meridian.text import one_line

Kind = Literal["bool", "int", "float", "str", "duration", "list", "map", "object"]

Duration = str | float
"""A time with a unit (`90s`, `5m`, `2h`), or a number of minutes."""

REQUIRED: Any = object()
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT_WORDS = {
    stem + plural: stem[0]
    for stem in ("sec", "second", "min", "minute", "hr", "hour", "day", "week")
    for plural in ("", "s")
}
_BOOLEAN_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_KIND_DESCRIPTIONS: dict[Kind, str] = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "duration": "a duration such as 90s, 5m or 2h",
    "list": "a list of strings",
    "map": "a table of strings",
    "object": "a table",
}


class Arg(NamedTuple):
    """Describes a parameter or a config key: `Annotated[int, Arg("How many to show", low=1)]`."""

    help: str
    flags: str = ""
    """Spellings such as "-p --prompt"; by default the name with dashes. "--" takes all that follows `--`,
    and "-" keeps it off the command line."""
    positional: bool = False
    low: float | None = None
    high: float | None = None
    local: bool = False
    """Makes sense only at a command line (stdin, a terminal), so MCP and REST leave it out."""
    stdin: bool = False
    """At a command line, `-` stands for what is on stdin."""
    shown: str = ""
    """What stands for the value in help, such as FILE."""
    env: str = ""
    """The variable that overrides a config key, or stands in for a flag."""
    guarded: bool | tuple[object, ...] = False
    """For a config key: any value, or these values, count in a project's file only after `meridian trust`."""
    flag_help: str = ""
    """For a flag that turns the parameter off: what the flag does. `help` describes the parameter."""
    or_number: bool = False
    """For text that is often a whole number: JSON, TOML and Python may give it as one."""
    alone: str = ""
    """The value of a flag that is given without one, if it may be."""


class Field(NamedTuple):
    """One parameter or config key. `default` is `REQUIRED` if it has none."""

    name: str
    kind: Kind
    default: Any
    arg: Arg
    choices: tuple[str, ...] = ()


def seconds(value: Duration) -> float:
    """The length of a duration such as `90s`, `1h30m` or `5`."""
    text = value.strip().lower() if isinstance(value, str) else f"{value:.12f}"
    # Numbers and units take turns. A number without a unit is minutes.
    runs = ["".join(run) for _, run in groupby(text, str.isalpha)]
    numbers, units = runs[::2], runs[1::2] or ["m"]
    try:
        pairs = zip(numbers, units, strict=True)
        result = sum(float(number) * _UNITS[_UNIT_WORDS.get(unit, unit)] for number, unit in pairs)
    except (ValueError, KeyError):
        result = math.nan
    if "-" in text or math.isnan(result) or result >= 1e9:
        raise UsageError(f"'{one_line(text, 40)}' is not a duration", "Write it as 90s, 5m or 2h.")
    return result


def is_record(annotation: Any) -> bool:
    """Whether it is the type of a named tuple."""
    return isinstance(annotation, type) and hasattr(annotation, "_field_defaults")


@cache
def fields(source: Any) -> Sequence[Field]:
    """The fields of a record, or the parameters of a function. A parameter that is a record stands for its fields."""
    defaults: Json = source._field_defaults if is_record(source) else _defaults(source)
    found: list[Field] = []
    for name, annotation in source.__annotations__.items():
        if get_origin(annotation) is Annotated:
            hint, arg, *_ = get_args(annotation)
            kind, choices = _kind(hint)
            found.append(Field(name, kind, defaults.get(name, REQUIRED), arg, choices))
        elif name not in ("project", "return") and is_record(annotation):
            found += fields(annotation)
    return tuple(found)


def _defaults(function: Callable[..., Any]) -> Json:
    """The default of each parameter that has one. `inspect` would say the same, but is slow to import."""
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = function.__defaults__ or ()
    with_default = names[len(names) - len(defaults) :]
    return dict(zip(with_default, defaults, strict=True)) | (function.__kwdefaults__ or {})


def _kind(hint: Any) -> tuple[Kind, tuple[str, ...]]:
    """The kind of a type, and its choices if it is a Literal or a list of one."""
    if get_origin(hint) in (Union, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        return ("duration", ()) if set(options) == {str, float} else _kind(options[0])
    origin = get_origin(hint)
    if origin is Literal:
        return "str", get_args(hint)
    if origin in (Sequence, list, tuple):
        return "list", _kind(get_args(hint)[0])[1]
    if origin in (Mapping, dict):
        return ("map" if get_args(hint)[1] is str else "object"), ()
    return hint.__name__, ()


def check(field: Field, value: Any, label: str) -> Any:
    """Validate a value from JSON or TOML against a field, and return it. `label` is what the user calls the field."""
    if field.kind == "list" and isinstance(value, str):
        value = [value]
    if field.kind == "int":
        value = _whole(value)
    if field.arg.or_number and type(value) is int:
        value = str(value)
    if not _is_of_kind(field.kind, value):
        is_quoted = isinstance(value, str) and _is_of_kind(field.kind, typed(field.kind, value))
        raise UsageError(
            f"{label} must be {_KIND_DESCRIPTIONS[field.kind]}, not {one_line(repr(value), 60)}",
            "Write it without quotes." if is_quoted else f"It is for: {field.arg.help}.",
        )
    if field.kind == "duration":
        try:
            seconds(value)
        except UsageError as error:
            raise UsageError(f"{label}: {error.cause}", error.next_step) from None
    for item in value if field.kind == "list" else [value]:
        if field.choices and item not in field.choices:
            raise UsageError(f"{label} cannot be '{one_line(item, 60)}'", suggest(item, field.choices))
    low, high = field.arg.low, field.arg.high
    if (low is not None and value < low) or (high is not None and value > high):
        limits = [f"{word} {limit:g}" for word, limit in (("at least", low), ("at most", high)) if limit is not None]
        raise UsageError(f"{label} cannot be {value}", f"It must be {' and '.join(limits)}.")
    return tuple(value) if field.kind == "list" else value


def _whole(value: Any) -> Any:
    """A float such as 5.0 as an int, since JSON does not tell the two apart."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_of_kind(kind: Kind, value: Any) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15
    match kind:
        case "bool":
            return isinstance(value, bool)
        case "int":
            return is_number and isinstance(value, int)
        case "float":
            return is_number
        case "str":
            return isinstance(value, str)
        case "duration":
            return is_number or isinstance(value, str)
        case "list":
            items = as_list(value)
            return isinstance(value, list | tuple) and all(isinstance(item, str) for item in items)
        case "map":
            texts = [text for pair in as_object(value).items() for text in pair]
            return isinstance(value, dict) and all(isinstance(text, str) for text in texts)
        case "object":
            return isinstance(value, dict)


def typed(kind: Kind, text: str) -> Any:
    """Parse text as a bool, int or float, if `kind` is one of those. Any other text is returned unchanged."""
    if kind == "bool":
        return _BOOLEAN_WORDS.get(text.strip().lower(), text)
    try:
        if kind == "int":
            return int(text)
        if kind == "float":
            return float(text)
    except ValueError:
        pass
    return text


def from_text(field: Field, text: str, label: str) -> Any:
    """Parse and validate the text of a flag or of an environment variable."""
    return check(field, typed(field.kind, text), label)


def check_all(known: Sequence[Field], given: Json) -> Json:
    """Named values from JSON or TOML, checked. A null counts as absent."""
    by_name = {field.name: field for field in known}
    for name in given:
        if name not in by_name:
            raise UsageError(f"unknown key '{one_line(name, 60)}'", suggest(name, by_name))
    for field in known:
        if field.default is REQUIRED and given.get(field.name) is None:
            raise UsageError(f"'{field.name}' is missing", f"It is for: {field.arg.help}.")
    return {name: check(by_name[name], value, f"'{name}'") for name, value in given.items() if value is not None}
