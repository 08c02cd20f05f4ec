"""Correct a query's typos against the words that an index knows."""

from collections.abc import Iterator
from typing import NamedTuple

from meridian.search.fulltext import query
from meridian.search.fulltext.index import TextIndex
from meridian.search.words import STOP_WORDS, split

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_CORRECTABLE_LENGTHS = range(4, 31)
_MOST_TRIED = 8


class Reading(NamedTuple):
    """A query as one index understands it."""

    terms: list[query.Term]
    corrections: dict[str, list[str]]
    complete: bool
    """False if a quoted phrase, or a word that could not be corrected, is in no document."""


def read(index: TextIndex, text: str) -> Reading:
    """Parse a query, replacing each word that the index lacks by those that it has one typo away."""
    unknown = _unknown(index, text)
    # A word with a digit is a name or a number, and its neighbour is another thing altogether.
    suspects = [word for word in unknown if len(word) in _CORRECTABLE_LENGTHS and word.isalpha()][:_MOST_TRIED]
    corrections = {word: found for word in suspects if (found := _known_neighbours(index, word))}
    terms = query.parse(text, corrections)
    has_phrases = all(index.has(term.expression) for term in terms if term.emphasis > 1)
    return Reading(terms, corrections, has_phrases and len(corrections) == len(unknown))


def _unknown(index: TextIndex, text: str) -> list[str]:
    """The query's words that are in no document. An identifier that is known as a whole counts as known."""
    strange = (parts for parts in map(split, query.correctable(text)) if not _knows(index, "".join(parts)))
    distinct = dict.fromkeys(part for parts in strange for part in parts if part not in STOP_WORDS)
    return [part for part in distinct if not _knows(index, part)]


def _knows(index: TextIndex, word: str) -> bool:
    return index.has(query.quoted(word))


def _known_neighbours(index: TextIndex, word: str) -> list[str]:
    """The known words one typo away. The index holds stems, so it is asked about each spelling in turn."""
    return [
        spelling
        for spelling in dict.fromkeys(_one_edit_away(word))
        if spelling not in STOP_WORDS and _knows(index, spelling)
    ]


def _one_edit_away(word: str) -> Iterator[str]:
    letters = sorted({*_LETTERS, *word})
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:2] + tail[:1] + tail[2:]  # Two letters swapped.
        yield head + tail[1:]  # One left out.
        yield from (head + letter + tail for letter in letters)  # One added.
        yield from (head + letter + tail[1:] for letter in letters)  # One replaced.
