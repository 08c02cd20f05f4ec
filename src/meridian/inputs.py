"""Text that a caller hands over whole, on stdin or in a file."""

import sys
from typing import BinaryIO

from meridian.decoding import decode, user_text
from meridian.errors import UsageError
from meridian.text import plain_newlines, printable

_MAX_BYTES = 64 << 20
_ADVICE = "Leave it in a file, and name that file in the text (or with -f)."


def stdin() -> str:
    return read(sys.stdin.buffer, "stdin")


def read(source: BinaryIO, name: str) -> str:
    """Read a whole stream as text, refusing one that is huge or binary. `name` is for messages."""
    data = source.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise UsageError(f"{name} holds more than {_MAX_BYTES >> 20} MiB", _ADVICE)
    head = plain_newlines(decode(data[:8192]))
    # A log may hold a stray NUL. Binary data is also full of other control characters.
    if head.startswith("%PDF-") or ("\0" in head and len(printable(head)) < 0.95 * len(head)):
        raise UsageError(f"{name} is not plain text", f"{_ADVICE} If it is text, save it as UTF-8.")
    return user_text(data, name)
