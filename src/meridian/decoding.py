"""Decode the files that people save. What Meridian itself writes is UTF-8, and needs none of this."""

from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.text import plain_newlines

UNKNOWN = "latin-1"
"""Stands for any other encoding. Every byte is a character of it, so the bytes survive though the text is garbled."""


class Decoded(NamedTuple):
    """A file's text with its own line endings. Encoded again and put after `bom`, it gives the same bytes."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""


def decode(data: bytes) -> Decoded:
    """Decode bytes by their BOM, or else as UTF-8 or Windows-1252."""
    # The library would give the same answer, but importing it takes longer than a whole `meridian spawn`.
    if data.isascii():
        return Decoded(data.decode("ascii"))
    import logging

    from bs4.dammit import UnicodeDammit

    # It warns of replaced characters in a file that holds only a BOM.
    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
    found = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", UNKNOWN])
    return Decoded(found.unicode_markup or "", found.original_encoding or UNKNOWN, data.removesuffix(found.markup))


def user_text(data: bytes, name: str) -> str:
    """The text of a file that a person saved, with plain newlines. `name` is for the error if it cannot be decoded."""
    decoded = decode(data)
    if decoded.encoding == UNKNOWN:
        raise MeridianError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252", "Save it as UTF-8.")
    return plain_newlines(decoded.text)
