"""Cut a file into pieces that follow its definitions."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from meridian.search.code.syntax import Definition

MAX_LINES = 60
# How comments and decorators start. Such lines above a definition belong to its chunk.
_PREAMBLE_STARTS = ("#", "//", "/*", "*", "@", "--", "template")


class Chunk(NamedTuple):
    """A range of a file's lines, which is indexed and found as one."""

    start_line: int
    end_line: int
    symbol: str
    """The definition that the chunk is, or is a part of."""
    names: list[str]
    """What it defines."""


def split(lines: list[str], definitions: list[Definition]) -> Iterator[Chunk]:
    """Yield a file's chunks in order. Lines are counted from 1."""
    starts = [definition.start_line for definition in definitions]
    symbols = _chunk_starts(lines, definitions)
    boundaries = sorted(line for line in symbols if line <= len(lines))
    for first, after in pairwise([*boundaries, len(lines) + 1]):
        for start, end in _pieces(lines, first, after - 1):
            inside = definitions[bisect_left(starts, start) : bisect_left(starts, end + 1)]
            yield Chunk(start, end, symbols[first], [each.name for each in inside if each.kind != "impl"])


def _chunk_starts(lines: list[str], definitions: list[Definition]) -> dict[int, str]:
    """The lines at which a chunk starts, each with the symbol that it is in."""
    cuts = {1: ""}
    whole_until = 0  # The last line of a short function, inside which nothing is cut.
    for name, kind, parent, start, end in definitions:
        if kind == "variable" or start <= whole_until:
            continue
        first = start
        while first > whole_until + 1 and lines[first - 2].lstrip().startswith(_PREAMBLE_STARTS):
            first -= 1
        cuts[first] = f"{parent}.{name}" if parent else name
        if end > start:
            cuts.setdefault(end + 1, parent)
        if kind in ("function", "method", "macro", "declaration") and end - start < MAX_LINES:
            whole_until = end
    return cuts


def _pieces(lines: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a range of lines into pieces of at most MAX_LINES, at blank lines if possible, and drop blank edges."""
    while start <= end:
        if not lines[start - 1].strip():
            start += 1
            continue
        stop = min(end, start + MAX_LINES - 1)
        if stop < end:
            stop = next((line for line in range(stop, start + MAX_LINES // 2, -1) if not lines[line - 1].strip()), stop)
        while not lines[stop - 1].strip():
            stop -= 1
        yield start, stop
        start = stop + 1
