"""Turn the bytes of a file into text."""

import codecs
import json
from functools import cache

from meridian.text import plain_newlines

STRAY_BYTES = "as-windows-1252"
"""The name of a codec error handler that reads invalid bytes as Windows-1252. The text around them stays as it is."""


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAY_BYTES, _as_windows_1252)


def decode(data: bytes, errors: str = STRAY_BYTES) -> str:
    """The text in UTF-8, UTF-16 or UTF-32, without a BOM and with its own line endings."""
    return data.decode(json.detect_encoding(data), errors)


def user_text(data: bytes, name: str) -> str:
    """The text of a file that a person saved, with plain newlines. If any of it is a guess, a warning says so."""
    try:
        return plain_newlines(decode(data, "strict"))
    except UnicodeDecodeError as error:
        _warn_once(name, line=data.count(b"\n", 0, error.start) + 1, encoding=error.encoding.upper())
        return plain_newlines(decode(data))


@cache
def _warn_once(name: str, line: int, encoding: str) -> None:
    from meridian import notice

    notice.warn(f"{name}:{line} is not valid {encoding}, so such bytes were read as Windows-1252. Save it as UTF-8.")
