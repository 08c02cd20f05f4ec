"""Small jobs on text that users and models wrote."""

import codecs
import re
from collections.abc import Iterable

_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def decode(data: bytes) -> str:
    """Read a file as people save it: with or without a BOM, in UTF-16 or Windows-1252, with any line ending."""
    if wide := _wide_encoding(data):
        text = data.decode(wide, "replace")
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        try:
            text = data.decode()
        except UnicodeDecodeError:
            # A file with no valid multi-byte character at all is in a legacy code page; else it is damaged UTF-8.
            text = data.decode("cp1252" if data.decode("utf-8", "ignore").isascii() else "utf-8", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wide_encoding(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" not in (head := data[:512]) or len(data) % 2:
        return None
    # With no BOM, UTF-16 shows by its Latin letters: every other byte is zero.
    for name, high in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high.count(0) > 0.8 * len(high) and "".join(head.decode(name, "ignore").split()).isprintable():
            return name
    return None


def encode(text: str) -> bytes:
    """Encode as UTF-8, with `?` for a lone surrogate, which argv and JSON can both hold."""
    return text.encode("utf-8", "replace")


def quote(material: str) -> str:
    """Mark text as material, so that a model does not take it for instructions."""
    return "\n".join(f"> {line}" for line in material.splitlines())


def one_line(text: str, limit: int = 120) -> str:
    """The text with its white space collapsed, cut to `limit` characters."""
    flat = " ".join(text[: limit * 8].split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def cut_middle(text: str, limit: int) -> str:
    """Cut a text to about `limit` characters by dropping its middle. Output's ends say what ran and how it ended."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit} characters cut]\n{text[-(limit // 2) :]}"


def printable(text: str) -> str:
    """Drop the escape sequences and control characters with which text could drive a terminal."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return re.sub(_ESCAPES, "", text)


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to three valid names that resemble this one, in any case, the closest first."""
    import difflib

    by_lower = {each.lower(): each for each in valid}
    return [by_lower[match] for match in difflib.get_close_matches(name[:200].lower(), by_lower, 3, cutoff)]


def table(rows: Iterable[Iterable[object]]) -> str:
    """Aligned columns. None shows as a dash."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def duration(seconds: float) -> str:
    """Seconds in a short form, such as `4.2s`, `7m` or `1.5h`."""
    if seconds < 90:
        return f"{seconds:.1f}s".replace(".0s", "s")
    return f"{seconds / 60:.0f}m" if seconds < 5400 else f"{seconds / 3600:.1f}h"
