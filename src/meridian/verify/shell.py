"""Split a shell command line into simple commands and operators, as far as that is possible without running it.

`shlex` alone cannot do this, because it does not tell the operator `&&` from the quoted word `"&&"`.
"""

import re
import shlex
from typing import NamedTuple

_VARIABLE = r"\$(?![({])|\$\{\w+\}"
_WORD = rf"""(?:[^\s;&|()<>'"\\`$]|{_VARIABLE}|\\.|'[^']*'|"(?:[^"\\`$]|{_VARIABLE}|\\.)*+")++(?![^\s;&|()<>])"""
_TOKEN = re.compile(
    rf"""
    (?P<ignored> [ \t]+ | \\\n | \#[^\n]* | \d*(?:>>|>&|<&|>|<)[ \t]*{_WORD} )  # space, a comment or a redirection
    | (?P<operator> && | \|\| | [;&|()\n] )
    | (?P<word> {_WORD} )
    """,
    re.VERBOSE | re.DOTALL,
)


class Line(NamedTuple):
    parts: list[list[str] | str]
    """In order: each simple command as its unquoted words, and each operator. Variables are not expanded."""
    unread: str
    """The rest of the line from the first thing that is not understood, such as `$(...)` or a here-document."""


def split(line: str) -> Line:
    parts: list[list[str] | str] = []
    words: list[str] = []
    position = 0
    while token := _TOKEN.match(line, position):
        if token["operator"] == "(" and words:
            # This defines a function or an array, so the words before it are no command.
            return Line(parts, line[position:])
        if token["word"]:
            words += shlex.split(token["word"].replace("\\\n", ""))
        elif token["operator"]:
            if words:
                parts.append(words)
            parts.append(token["operator"])
            words = []
        position = token.end()
    if words:
        parts.append(words)
    return Line(parts, line[position:])
