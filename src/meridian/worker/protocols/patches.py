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
    """One replacement of old text by new in one file."""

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
        old, new, current = (_whole_lines(each, exactly=exactly) for each in (self.old, self.new, text))
        if old in new:
            return new in current and (after_work or not old or current.find(old) == current.rfind(old))
        return new in current and old not in current and (after_work or new not in old)

    def anchored(self, text: str) -> "Patch":
        """The patch, with the newlines that make it match only whole lines of `text`.

        Without them, `x = 1` would also match the end of `max = 1` and the start of `x = 10`.
        """
        old, new = self.old, self.new
        if old and not old.endswith("\n") and not text.endswith(old):
            old += "\n"
            if new and not new.endswith("\n"):
                new += "\n"
        if old.strip() and not text.startswith(old) and text.count(old) != text.count(f"\n{old}"):
            old, new = f"\n{old}", f"\n{new}"
        return self._replace(old=old, new=new)


def find(text: str, is_file: Callable[[str], object]) -> list[Patch]:
    """The patches in a reply: its SEARCH/REPLACE blocks or, if it has none, its diffs' hunks."""
    text = text.replace("\r\n", "\n")
    return list(_search_replace_blocks(text, is_file)) or list(_unified_diffs(text, is_file))


def begins_in(text: str) -> bool:
    """Whether a patch starts anywhere in this text."""
    return bool(_OPENING.search(text) or _HEADER.search(text.replace("\r\n", "\n")))


def _whole_lines(text: str, *, exactly: bool) -> str:
    """The text in a form in which `in` matches from the start of a line. Unless `exactly`, spacing is ignored."""
    if exactly:
        return f"\n{text}" if text else ""
    if not text.strip():
        return ""
    lines = [" ".join(line.split()) for line in text.strip("\n").split("\n")]
    return "\n" + "\n".join(lines) + "\n"


def _search_replace_blocks(text: str, is_file: Callable[[str], object]) -> Iterator[Patch]:
    """Yield a patch for each block. One with no file's name above it is for the same file as the one before."""
    path = ""
    position = 0
    openings = list(_OPENING.finditer(text))
    for index, opening in enumerate(openings):
        end = openings[index + 1].start() if index + 1 < len(openings) else len(text)
        closing = _CLOSING.search(text, opening.end(), end)
        if not closing:
            yield Patch("")
            return
        path = _path_above(text[position : opening.start()], is_file) or path
        position = closing.end()
        yield _split_block(path, text[opening.end() : closing.start()], marker_length=len(opening[1]))


def _path_above(prose: str, is_file: Callable[[str], object]) -> str:
    """The file that the last two lines before a block name, or nothing."""
    lines = [line for line in prose.split("\n") if line.strip("` ")]
    for line in reversed(lines[-2:]):
        name = line.removeprefix("File:").strip("`*#: \t")
        if len(line) < _LONGEST_NAME and (_NAME.fullmatch(name) or is_file(name)):
            return name
    return ""


def _split_block(path: str, body: str, marker_length: int) -> Patch:
    """Split a block at its divider. If that is in doubt, the patch is a broken one.

    A heading's underline, or a merge conflict, looks like the divider too.
    """
    # First any usual length; then, if several lines match, only the length of the block's own markers.
    for divider in ("={5,9}", "=" * marker_length):
        sides = re.split(rf"(?m)^{divider}[ \t]*\n", body)
        if len(sides) == 2:
            return Patch(path, sides[0], sides[1])
    return Patch("")


def _unified_diffs(text: str, is_file: Callable[[str], object]) -> Iterator[Patch]:
    """Yield a patch for each hunk. Models get line numbers wrong, so a hunk is placed by its text alone."""
    _, *pieces = _HEADER.split(text)
    for *header, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        before, after = (each.partition("\t")[0].strip() for each in header)
        named = before if after == _NO_FILE else after
        path = named if before == after and is_file(named) else re.sub(r"^[ab]/", "", named)
        hunks = re.split(r"^@@.*\n?", body, flags=re.M)[1:]
        for number, hunk in enumerate(hunks, 1):
            old, new = _sides(_lines_of(hunk, is_last=number == len(hunks)))
            if old != new or after == _NO_FILE:
                yield Patch(path, old, new, deletes=after == _NO_FILE)


def _lines_of(hunk: str, *, is_last: bool) -> list[str]:
    """A hunk's lines, without the prose after it. A line of context that lost its leading space gets it back."""
    hunk, *fence = re.split(r"^(?:```|diff -)", hunk, maxsplit=1, flags=re.M)
    if is_last and not fence:
        hunk = re.split(r"\n\n[^-+ \\\n]", hunk, maxsplit=1)[0]
    lines = hunk.rstrip("\n").split("\n")
    changed = max((at for at, line in enumerate(lines) if line.startswith(("-", "+"))), default=0)
    end = next((at for at in range(changed, len(lines)) if lines[at][:1] not in "-+ \\"), None)
    return [line if line.startswith(("-", "+", " ", "\\ ")) else f" {line}" for line in lines[:end]]


def _sides(lines: list[str]) -> tuple[str, str]:
    """The old and the new text of a hunk."""
    old = new = ""
    for line, below in pairwise([*lines, ""]):
        # "\ No newline at end of file" speaks of the line above it.
        content = line[1:] if below.startswith("\\") else line[1:] + "\n"
        if line[0] in " -":
            old += content
        if line[0] in " +":
            new += content
    return old, new
