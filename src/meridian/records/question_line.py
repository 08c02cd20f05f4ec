"""The line that carries a question from `meridian ask` to the supervisor of its spawn.

The command writes the line to a file. In a sandbox where it can write nothing, it prints the line instead, and the
supervisor finds that in the harness's raw output. The text is in base64, so it reads the same however a harness
escapes it. The process tag keeps one spawn from taking another's question, seen in a log, for its own.
"""

import binascii
import re
from pathlib import Path

from meridian.text import encode

LONGEST_QUESTION = 4000
_BLOCK = 1 << 18
# In UTF-8 a character takes up to four bytes, and base64 adds a third.
_LONGEST_LINE = 6 * LONGEST_QUESTION


def make(process_tag: str, question: str) -> str:
    return f"meridian-question:{process_tag}:{binascii.b2a_base64(encode(question), newline=False).decode()};"


def find(process_tag: str, path: Path, offset: int = 0) -> list[str]:
    """The spawn's questions in a file from `offset` on, each once."""
    if not path.is_file():
        return []
    line = re.compile(rf"meridian-question:{process_tag}:([A-Za-z0-9+/=]+);".encode())
    found: list[bytes] = []
    with open(path, "rb") as file:
        file.seek(offset)
        window = b""
        while block := file.read(_BLOCK):
            window = window[-_LONGEST_LINE:] + block
            found += line.findall(window)
    return [question for encoded in dict.fromkeys(found) if (question := _decoded(encoded))]


def _decoded(encoded: bytes) -> str:
    try:
        return binascii.a2b_base64(encoded).decode("utf-8", "replace")[:LONGEST_QUESTION]
    except binascii.Error:
        return ""
