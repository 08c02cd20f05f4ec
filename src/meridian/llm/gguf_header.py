"""The settings at the start of a GGUF file. The gguf package's reader takes seconds over the vocabulary."""

import mmap
import struct
from pathlib import Path
from typing import Any

from meridian.llm.types import ModelError
from meridian.shapes import Json

_STRUCT_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MOST_ITEMS, _LONGEST_TEXT = 1 << 22, 1 << 26


def read(path: Path) -> Json:
    """The keys and values that come before the vocabulary, which include the model's dimensions."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.read(4) != b"GGUF":
                raise ValueError("it does not start as one")
            return _settings(data)
    except (OSError, ValueError, KeyError, OverflowError, RecursionError, struct.error) as error:
        advice = "Name a .gguf file. If this is one, delete it and fetch it again."
        raise ModelError("other", f"{path} is not a usable GGUF file: {error}", advice) from None


def _settings(data: mmap.mmap) -> Json:
    version, _tensors, keys = struct.unpack("<IQQ", data.read(20))
    if version not in (2, 3):
        raise ValueError(f"its version, {version}, is unknown")
    found: Json = {}
    has_dimensions = False
    for _ in range(_checked_count(keys)):
        key = _value(data, _STRING)
        if key.startswith("tokenizer.") and has_dimensions:
            break
        if key.endswith(".attention.head_count"):
            has_dimensions = True
        found[key] = _value(data, _number(data, "I"))
    return found


def _value(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        size = _number(data, "Q")
        if size > min(_LONGEST_TEXT, len(data) - data.tell()):
            raise ValueError("it is cut short or damaged")
        return data.read(size).decode("utf-8", "replace")
    if kind == _ARRAY:
        inner = _number(data, "I")
        return [_value(data, inner) for _ in range(_checked_count(_number(data, "Q")))]
    return _number(data, _STRUCT_CODES[kind])


def _checked_count(count: int) -> int:
    """Refuse an absurd count, which would have us read gigabytes of weights as settings."""
    if count > _MOST_ITEMS:
        raise ValueError("it is damaged")
    return count


def _number(data: mmap.mmap, code: str) -> Any:
    return struct.unpack(f"<{code}", data.read(struct.calcsize(code)))[0]
