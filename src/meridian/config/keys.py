"""Keys and values of TOML files, as they are typed at a command line and shown there."""

import json
import re
from contextlib import suppress
from typing import Any, cast

from meridian import schema
from meridian.errors import UsageError
from meridian.shapes import Json
from meridian.text import encode, one_line

Keys = tuple[str, ...]

_PART = r"""\s*(?:"([^"]+)"|'([^']+)'|([^\s."'=]+))\s*"""
_EXAMPLES = {"list": """'["first", "second"]'""", "map": """'{name = "value"}'"""}


def split(dotted: str) -> Keys:
    """Split a dotted key, whose parts may be in quotes."""
    if not re.fullmatch(rf"{_PART}(?:\.{_PART})*", dotted):
        raise UsageError(f"'{one_line(dotted, 60)}' is not a key", "Write it as defaults.model, and then its value.")
    return tuple("".join(groups) for groups in re.findall(_PART, dotted))


def spell(keys: Keys) -> str:
    """Join keys with dots, quoting those that need it."""
    return ".".join(key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else literal(key) for key in keys)


def literal(value: Any) -> str:
    """The value in TOML, on one line, and with nothing in it that could drive a terminal or hide there."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spell((key,))} = {literal(item)}" for key, item in cast(Json, value).items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, cast(list[Any], value)))}]"
    written = encode(json.dumps(value, ensure_ascii=False, default=str)).decode()
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in written)


def parse_literal(text: str) -> Any:
    """The value that the text is in TOML, or None."""
    import tomllib

    with suppress(tomllib.TOMLDecodeError, RecursionError):
        if len(document := tomllib.loads(f"value = {text}")) == 1:
            return document["value"]
    return None


def read_value(field: schema.Field, text: str, label: str) -> Any:
    """A checked value from a TOML literal, or from plain text where that is clear."""
    value = parse_literal(text)
    if field.kind in ("map", "object") or (field.kind == "list" and text.lstrip().startswith("[")):
        if value is None:
            example = _EXAMPLES.get(field.kind, _EXAMPLES["map"])
            raise UsageError(f"{label} cannot be {one_line(text, 60)}", f"Write it in TOML, as {example}.")
        return schema.check(field, value, label)
    if field.kind == "duration" and value is not None:
        return schema.check(field, value, label)
    if isinstance(value, str):
        text = value
    if field.kind == "list":
        return schema.check(field, _items(field, text), label)
    return schema.from_text(field, text, label)


def _items(field: schema.Field, text: str) -> list[str]:
    """Split plain text into a list: a command into its words, and anything else at commas."""
    import shlex

    if field.name == "command":
        try:
            return shlex.split(text)
        except ValueError as error:
            raise UsageError(f"the command cannot be split into words: {error}", "Check its quotes.") from None
    # Guarded lists hold shell commands, in which a comma separates nothing.
    items = [text] if field.arg.guarded else text.split(",")
    return [item.strip() for item in items if item.strip()]
