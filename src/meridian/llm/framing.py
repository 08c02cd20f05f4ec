"""The JSON objects in a response, be it server-sent events, JSON lines or one whole document."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from meridian.shapes import Json, parse_object


def objects(blocks: Iterable[bytes]) -> Iterator[Json | None]:
    """Yield each object in a response's body.

    None stands for an event that is damaged, and `{"done": True}` for OpenAI's end mark.
    """
    event: list[bytes] = []  # The lines so far of an event that spans several.
    document: list[bytes] = []  # The lines that belong to no event.
    for line in chain(_lines(blocks), [b""]):
        data, is_data = line.removeprefix(b"data:").strip(), line.startswith(b"data:")
        if event and is_data:
            event.append(data)
        elif event and not line:
            yield parse_object(b"".join(event)) or None
            event.clear()
        elif data == b"[DONE]":
            yield {"done": True}
        elif (is_data or line.startswith(b"{")) and (found := parse_object(data)):
            yield found
        elif is_data and data.startswith(b"{") and data != b"{}":
            event.append(data)
        elif not line.startswith((b":", b"data:", b"event:", b"id:", b"retry:")):
            document.append(line)
    if found := parse_object(b"".join(document)):
        yield found


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    # httpx's own iter_lines also splits at U+2028 and its kin, which JSON allows inside a string.
    line, follows_return = bytearray(), False
    for block in filter(None, blocks):
        *whole, rest = re.split(rb"\r\n?|\n", block.removeprefix(b"\n") if follows_return else block)
        follows_return = block.endswith(b"\r")
        for end in whole:
            yield bytes(line + end).removeprefix(codecs.BOM_UTF8)
            line.clear()
        line += rest
    yield bytes(line).removeprefix(codecs.BOM_UTF8)
