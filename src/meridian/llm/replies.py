"""Find JSON in what a model wrote."""

import json
import re
from collections.abc import Iterator

_LONGEST_FLAWED = 20_000
_MOST_FLAWED = 50
# A trailing comma or one of Python's constants. Strings match too, so that what is inside them is left alone.
_FLAW = re.compile(r'"(?:[^"\\]|\\.)*"|,(?=\s*[}\]])|\b(?:True|False|None)\b', re.DOTALL)
# Each is as long as what it replaces, so places in the mended text are also places in the reply.
_MENDED = {",": " ", "True": "true", "False": "false", "None": "null"}


def values(reply: str) -> Iterator[tuple[str, object]]:
    """Each object, and each list of objects, with its text; those within others too.

    Any prose or fence may be around it, and it may have trailing commas and Python's constants.
    """
    decoder = json.JSONDecoder(strict=False)
    repairs_tried = 0
    for start in (opening.start() for opening in re.finditer(r'\{(?=\s*")|\[(?=\s*\{)', reply)):
        found = _decode(decoder, reply, start)
        if not found and repairs_tried < _MOST_FLAWED:
            repairs_tried += 1
            text = _FLAW.sub(lambda flaw: _MENDED.get(flaw[0], flaw[0]), reply[start : start + _LONGEST_FLAWED])
            found = _decode(decoder, text, 0)
        if found:
            value, length = found
            yield reply[start : start + length], value


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[object, int] | None:
    """The value that begins there, and its length."""
    try:
        value, end = decoder.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return value, end - start
