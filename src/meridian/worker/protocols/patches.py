"""Edits that a model wrote as SEARCH/REPLACE blocks or as a unified diff."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

_OPENING = re.compile(r"^(<{5,9}) ?SEARCH.*\n?", re.M)
_CLOSING = re.compile(r"^>{5,9} ?REPLACE", re.M)
_HEADER = re.compile(r"^--- (.+)\n\+\+\+ (.+)\n(?=@@)", re.M)
_NAME = re.compile(r"[\w./@+-]*[./][\w./@+-]*\w|\w*[Ff]ile")
_LONGEST_NAME = 300
_NO_FILE = "/dev/null"


class Patch(NamedTuple):
    path: str
    """Empty if the reply does not say, or the block is broken."""
    old: str = ""
    """Empty for a new file."""
    new: str = ""
    deletes: bool = False

    def is_applied(self, text: str, *, after_work: bool) -> bool:
        """Whether a file already shows this change, as when a report quotes what was done.

        A removal whose old text is wrong looks just like one that is done, and so does an addition that could
        go in several places. Those count only `after_work`.
        """
        exactly = self.old.split() == self.new.split()
        old, new, have = (_whole_lines(each, exactly=exactly) for each in (self.old, self.new, text))
        if old in new:
            return new in have and (after_work or not old or have.find(old) == have.rfind(old))
        return new in have and old not in have and (after_work or new not in old)

    def anchored(self, text: str) -> "Patch":
        """A patch is of whole lines: its `x = 1` is neither the end of `max = 1` nor the start of `x = 10`."""
        old, new = self.old, self.new
        if old and not old.endswith("\n") and not text.endswith(old):
            old, new = f"{old}\n", new and new.removesuffix("\n") + "\n"
        if old.strip() and not text.startswith(old) and text.count(old) != text.count(f"\n{old}"):
            old, new = f"\n{old}", f"\n{new}"
        return self._replace(old=old, new=new)


def find(text: str, is_file: Callable[[str], object]) -> list[Patch]:
    text = text.replace("\r\n", "\n")
    return list(_blocks(text, is_file)) or list(_diffs(text, is_file))


def begins_in(text: str) -> bool:
    return bool(_OPENING.search(text) or _HEADER.search(text.replace("\r\n", "\n")))


def _whole_lines(text: str, *, exactly: bool) -> str:
    if exactly:
        return text and f"\n{text}"
    lines = (" ".join(line.split()) for line in text.strip("\n").split("\n"))
    return "".join(f"\n{line}" for line in lines) + "\n" if text.strip() else ""


def _blocks(text: str, is_file: Callable[[str], object]) -> Iterator[Patch]:
    path, done, openings = "", 0, list(_OPENING.finditer(text))
    for opening, end in zip(openings, [*(each.start() for each in openings[1:]), len(text)], strict=False):
        if not (closing := _CLOSING.search(text, opening.end(), end)):
            yield Patch("")
            return
        above = [line for line in text[done : opening.start()].split("\n") if line.strip("` ")][-2:]
        names = (line.removeprefix("File:").strip("`*#: \t") for line in reversed(above) if len(line) < _LONGEST_NAME)
        path, done = next((name for name in names if _NAME.fullmatch(name) or is_file(name)), path), closing.end()
        # A heading's underline, or a merge conflict, looks like the divider. Where that leaves doubt, it is no block.
        body = text[opening.end() : closing.start()]
        splits = (re.split(rf"(?m)^={{{size}}}[ \t]*\n", body) for size in ("5,9", len(opening[1])))
        yield next((Patch(path, sides[0], sides[1]) for sides in splits if len(sides) == 2), Patch(""))


def _diffs(text: str, is_file: Callable[[str], object]) -> Iterator[Patch]:
    """Models get a hunk's line numbers wrong, so it is placed by its text alone."""
    _, *pieces = _HEADER.split(text)
    for *header, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        before, after = (each.partition("\t")[0].strip() for each in header)
        named = before if after == _NO_FILE else after
        path = named if before == after and is_file(named) else re.sub(r"^[ab]/", "", named)
        hunks = re.split(r"^@@.*\n?", body, flags=re.M)[1:]
        for number, hunk in enumerate(hunks, 1):
            old, new = _sides(_lines_of(hunk, is_last=number == len(hunks)))
            if old != new or after == _NO_FILE:
                yield Patch(path, old, new, after == _NO_FILE)


def _lines_of(hunk: str, *, is_last: bool) -> list[str]:
    """Without the prose after it. A line of context that lost its leading space gets it back, or changes are lost."""
    hunk, *fence = re.split(r"^(?:```|diff -)", hunk, maxsplit=1, flags=re.M)
    if is_last and not fence:
        hunk = re.split(r"\n\n[^-+ \\\n]", hunk, maxsplit=1)[0]
    lines = hunk.rstrip("\n").split("\n")
    changed = max((at for at, line in enumerate(lines) if line.startswith(("-", "+"))), default=0)
    end = next((at for at in range(changed, len(lines)) if lines[at][:1] not in "-+ \\"), None)
    return [line if line.startswith(("-", "+", " ", "\\ ")) else f" {line}" for line in lines[:end]]


def _sides(lines: list[str]) -> tuple[str, str]:
    """`\\ No newline at end of file` speaks of the line above it."""
    ended = [line + "\n" * (not below.startswith("\\")) for line, below in pairwise([*lines, ""])]
    old, new = ("".join(line[1:] for line in ended if line[0] in marks) for marks in (" -", " +"))
    return old, new
