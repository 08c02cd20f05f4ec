"""Colour for a terminal: statuses and the lines of a diff."""

import os
import re

_RED, _GREEN, _YELLOW, _MAGENTA, _CYAN = 31, 32, 33, 35, 36
_STATUS_COLOURS = {"succeeded": _GREEN, "failed": _RED, "cancelled": _YELLOW, "running": _CYAN, "queued": _MAGENTA}
_DIFF_COLOURS = {"+": _GREEN, "-": _RED, "@": _CYAN}


def colour(text: str) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    if text.startswith("diff --git"):
        return re.sub(r"(?m)^[-+@].*", lambda line: _paint(line[0], _DIFF_COLOURS[line[0][0]]), text)
    # A status word counts after its label, in a column of a table, or after a number, as in "p3 failed".
    status = rf"(?:(?<=Status: )|(?<=  )|(?<=\d ))({'|'.join(_STATUS_COLOURS)})\b"
    return re.sub(status, lambda word: _paint(word[0], _STATUS_COLOURS[word[0]]), text)


def _paint(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
