"""Edits that a model wrote as SEARCH/REPLACE blocks or as a unified diff."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BLOCK = re.compile(r"^<{5,9} ?SEARCH[ \t>]*\n(.*?)^={5,9}[ \t]*\n(.*?)^>{5,9} ?REPLACE", re.M | re.S)
_HEADER = re.compile(r"^--- (.+)\n\+\+\+ (.+)\n(?=@@)", re.M)
_NAME = re.compile(r"[\w./@+-]*[./][\w./@+-]*\w|\w*[Ff]ile")


class Patch(NamedTuple):
    path: str
    """Empty if the reply does not say."""
    old: str
    """Empty for a new file."""
    new: str

    def is_applied(self, text: str) -> bool:
        """Whether a file already shows this change, as when a report quotes what was done."""
        old, new = self.old.rstrip("\n"), self.new.rstrip("\n")
        return new in text and (old not in text or old in new)


def find(text: str) -> list[Patch]:
    text = text.replace("\r\n", "\n")
    return list(_blocks(text)) or list(_diffs(text))


def has_broken_block(text: str) -> bool:
    return len(re.findall(r"^<{5,9} ?SEARCH", text, re.M)) > len(_BLOCK.findall(text.replace("\r\n", "\n")))


def _blocks(text: str) -> Iterator[Patch]:
    path, done = "", 0
    for match in _BLOCK.finditer(text):
        above = [line for line in text[done : match.start()].splitlines() if line.strip("` ")][-2:]
        names = (line.removeprefix("File:").strip("`*#: \t") for line in reversed(above))
        path, done = next((name for name in names if _NAME.fullmatch(name)), path), match.end()
        yield Patch(path, match[1], match[2])


def _diffs(text: str) -> Iterator[Patch]:
    """Models get a hunk's line numbers wrong, so it is placed by its text alone."""
    _, *pieces = _HEADER.split(text)
    for before, after, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        named = (before if after.startswith("/dev/null") else after).partition("\t")[0].strip()
        for hunk in re.split(r"^@@.*\n?", body, flags=re.M)[1:]:
            old, new = _sides(hunk)
            if old != new:
                yield Patch(re.sub(r"^[ab]/", "", named), old, new)


def _sides(hunk: str) -> tuple[str, str]:
    # A blank line of context often loses its leading space.
    lines = re.split(r"^[^-+ \\\n]", hunk, maxsplit=1, flags=re.M)[0].rstrip("\n").split("\n")
    old = "".join(f"{line[1:]}\n" for line in lines if line[:1] in ("", " ", "-"))
    new = "".join(f"{line[1:]}\n" for line in lines if line[:1] in ("", " ", "+"))
    return (old.removesuffix("\n"), new.removesuffix("\n")) if lines[-1].startswith("\\") and old else (old, new)
