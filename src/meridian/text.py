"""Small jobs on text that users and models wrote."""

import re
from collections.abc import Iterable, Sequence

_ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def plain_newlines(text: str) -> str:
    """The text with each CRLF and CR turned into LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encode(text: str) -> bytes:
    """Encode as UTF-8, with `?` for a lone surrogate, which argv and JSON can both hold."""
    return text.encode("utf-8", "replace")


def quote(material: str) -> str:
    """Start each line with `> `, so that a model reads the text as a quotation and not as instructions."""
    return "\n".join(f"> {line}" for line in material.splitlines())


def code_fence(code: str, shortest: int = 3) -> str:
    """A run of backticks that is longer than any in the code, so that the code cannot close it."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def is_under(path: str, folder: str) -> bool:
    """Whether a relative path is that file or folder, or is in it. An empty `folder` holds everything."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names of a list, and how many more there are."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def counted(number: int, noun: str) -> str:
    """A number and its noun, such as `1 agent` or `2 agents`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def one_line(text: str, limit: int = 120) -> str:
    """The text with its white space collapsed, cut to `limit` characters."""
    flat = " ".join(text[: limit * 8].split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def cut_middle(text: str, limit: int) -> str:
    """Cut a text to about `limit` characters by dropping its middle, the least telling part of a command's output."""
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


def money(cost: float | None, unpriced: int = 0) -> str | None:
    """A cost in words. `unpriced` counts the spawns that it leaves out because their price is unknown."""
    if unpriced:
        return f"{money(cost)} + unknown" if cost else "unknown"
    if cost is None:
        return None
    return f"${cost:.4f}" if cost < 1 else f"${cost:.2f}"


def duration(seconds: float) -> str:
    """Seconds in a short form, such as `4.2s`, `7m` or `1.5h`."""
    if seconds < 90:
        return f"{seconds:.1f}s".replace(".0s", "s")
    return f"{seconds / 60:.0f}m" if seconds < 5400 else f"{seconds / 3600:.1f}h"
