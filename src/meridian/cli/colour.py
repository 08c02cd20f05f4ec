"""Colour for a terminal: statuses and the lines of a diff."""

import os
import re

_STATUSES = {"succeeded": 32, "failed": 31, "cancelled": 33, "running": 36, "queued": 35}
_DIFF = {"+": 32, "-": 31, "@": 36}


def colour(text: str) -> str:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    if text.startswith("diff --git"):
        return re.sub(r"(?m)^[-+@].*", lambda line: _paint(line[0], _DIFF[line[0][0]]), text)
    status = rf"(?:(?<=Status: )|(?<=  )|(?<=\d ))({'|'.join(_STATUSES)})\b"
    return re.sub(status, lambda word: _paint(word[0], _STATUSES[word[0]]), text)


def _paint(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
