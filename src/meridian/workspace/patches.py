"""Read the text of a git diff."""

import os
import re
from typing import NamedTuple


class Hunk(NamedTuple):
    start: int
    """The number of its first line in the new file."""
    lines: list[str]
    """The kept and the added lines, each still with its ` ` or `+`."""


def parse(diff: str) -> dict[str, list[Hunk]]:
    """The hunks of each text file that exists afterwards, by its path in the repository."""
    found: dict[str, list[Hunk]] = {}
    for section in re.split(r"(?m)^diff --git ", diff):
        header, *hunks = re.split(r"(?m)^@@ -\S+ \+(?=\d)", section)
        if named := re.search(r'(?m)^\+\+\+ ("?b/.*?)\t?$', header):
            path = unquote(named[1]).removeprefix("b/")
            found[path] = [_parse_hunk(hunk) for hunk in hunks]
    return found


def _parse_hunk(text: str) -> Hunk:
    """`text` begins in the hunk's header, at the number of its first line in the new file."""
    start = re.split(r"\D", text, maxsplit=1)[0]
    return Hunk(int(start), re.findall(r"\n([ +].*)", text))


def added(hunks: list[Hunk]) -> dict[int, str]:
    """The text of each added line, by its number."""
    return {number: line[1:] for start, lines in hunks for number, line in enumerate(lines, start) if line[0] == "+"}


def unquote(name: str) -> str:
    """A file's name as git printed it, without the C-style quoting that git gives to odd characters."""
    if not name.startswith('"'):
        return name
    try:
        return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    except UnicodeError:
        return name
