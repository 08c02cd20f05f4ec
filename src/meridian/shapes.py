"""Typed access to JSON from other programs, in which any field may be absent or of another type.

Each `as_` function returns its argument if that has the right type, and else an empty value or 0.
"""

import json
import math
from typing import Any, cast

Json = dict[str, Any]


def as_object(value: object) -> Json:
    return cast(Json, value) if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return list(cast(list[Any], value)) if isinstance(value, list | tuple) else []


def as_objects(value: object) -> list[Json]:
    return [item for item in map(as_object, as_list(value)) if item]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 0
    return value if abs(value) < 1e18 and math.isfinite(value) else 0


def parse_object(line: str | bytes) -> Json:
    """The JSON object in `line`, or an empty one."""
    try:
        return as_object(json.loads(line if isinstance(line, str) else line.decode("utf-8", "replace"), strict=False))
    except (ValueError, RecursionError):
        return {}
