"""Edits that a model wrote as SEARCH/REPLACE blocks or as a unified diff."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = re.compile(r"^<{5,9} ?SEARCH", re.M)
_BLOCK = re.compile(r"^(<{5,9}) ?SEARCH[ \t>]*\n(.*?)^>{5,9} ?REPLACE", re.M | re.S)
_HEADER = re.compile(r"^--- (.+)\n\+\+\+ (.+)\n(?=@@)", re.M)
_NAME = re.compile(r"[\w./@+-]*[./][\w./@+-]*\w|\w*[Ff]ile")


class Patch(NamedTuple):
    path: str
    """Empty if the reply does not say."""
    old: str
    """Empty for a new file."""
    new: str

    def is_applied(self, text: str, *, after_work: bool) -> bool:
        """Whether a file already shows this change, as when a report quotes what was done.

        A removal whose old text is wrong looks just like one that is done, so it counts only `after_work`.
        """
        exactly = self.old.split() == self.new.split()
        old, new, have = (_whole_lines(each, exactly=exactly) for each in (self.old, self.new, text))
        return new in have and (old in new or (old not in have and (after_work or new not in old)))

    def anchored(self, text: str) -> "Patch":
        """A patch is of whole lines: its `x = 1` is not the end of the file's `max = 1`."""
        is_loose = (
            self.old.strip() and not text.startswith(self.old) and text.count(self.old) != text.count(f"\n{self.old}")
        )
        return self._replace(old=f"\n{self.old}", new=f"\n{self.new}") if is_loose else self


def find(text: str) -> list[Patch]:
    text = text.replace("\r\n", "\n")
    return list(_blocks(text)) or list(_diffs(text))


def has_broken_block(text: str) -> bool:
    return len(_OPENING.findall(text)) > len(list(_blocks(text.replace("\r\n", "\n"))))


def begins_in(text: str) -> bool:
    return bool(_OPENING.search(text) or _HEADER.search(text.replace("\r\n", "\n")))


def _whole_lines(text: str, *, exactly: bool) -> str:
    lines = (line if exactly else " ".join(line.split()) for line in text.strip("\n").split("\n"))
    return "".join(f"\n{line}" for line in lines) + "\n" if text.strip() else ""


def _blocks(text: str) -> Iterator[Patch]:
    path, done = "", 0
    for match in _BLOCK.finditer(text):
        above = [line for line in text[done : match.start()].splitlines() if line.strip("` ")][-2:]
        names = (line.removeprefix("File:").strip("`*#: \t") for line in reversed(above))
        path, done = next((name for name in names if _NAME.fullmatch(name)), path), match.end()
        # A heading's underline, or a merge conflict, looks like the divider. Where that leaves doubt, it is no block.
        splits = (re.split(rf"(?m)^={{{size}}}[ \t]*\n", match[2]) for size in ("5,9", len(match[1])))
        if sides := next((each for each in splits if len(each) == 2), None):
            yield Patch(path, *sides)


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
