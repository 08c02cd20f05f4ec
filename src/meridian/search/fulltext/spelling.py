"""Correct a query's typos against the words that an index knows."""

from collections.abc import Iterator
from typing import NamedTuple

from meridian.search.fulltext import query
from meridian.search.fulltext.index import TextIndex
from meridian.search.words import STOP_WORDS, split

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_LENGTHS = range(4, 31)
_MOST_TRIED = 8


class Reading(NamedTuple):
    """A query as one index understands it."""

    terms: list[query.Term]
    corrections: dict[str, list[str]]
    complete: bool
    """False if some term, corrected or not, is in no document."""


def read(index: TextIndex, text: str) -> Reading:
    corrections = {word: found for word in _suspects(index, text)[:_MOST_TRIED] if (found := _near(index, word))}
    terms = query.parse(text, corrections)
    words = [word for term in terms if term.emphasis > 1 or len(term.words) == 1 for word in term.words]
    return Reading(terms, corrections, all(_knows(index, word) for word in words))


def _suspects(index: TextIndex, text: str) -> list[str]:
    """Unknown words. One with a digit is a name or a number, and its neighbour is another thing altogether."""
    unknown = (parts for parts in map(split, query.correctable(text)) if not _knows(index, "".join(parts)))
    distinct = dict.fromkeys(part for parts in unknown for part in parts if part not in STOP_WORDS)
    return [part for part in distinct if len(part) in _LENGTHS and part.isalpha() and not _knows(index, part)]


def _knows(index: TextIndex, word: str) -> bool:
    return index.has(query.quoted(word))


def _near(index: TextIndex, word: str) -> list[str]:
    """The known words one slip away. The index holds stems, so it is asked about each spelling in turn."""
    return [
        spelling for spelling in dict.fromkeys(_slips(word)) if spelling not in STOP_WORDS and _knows(index, spelling)
    ]


def _slips(word: str) -> Iterator[str]:
    letters = sorted({*_LETTERS, *word})
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        yield head + tail[1:]
        yield from (head + letter + rest for rest in (tail, tail[1:]) for letter in letters)
