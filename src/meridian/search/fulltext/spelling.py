"""Correct a query's typos against the words that an index knows."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from meridian.search.fulltext import query
from meridian.search.fulltext.index import TextIndex
from meridian.search.words import STOP_WORDS, split

_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_CORRECTABLE_LENGTHS = range(4, 31)
# Each letter makes 54 spellings to look up.
_MOST_LETTERS_TRIED = 72


class Reading(NamedTuple):
    """A query as one index understands it."""

    terms: list[query.Term]
    corrections: dict[str, list[str]]
    complete: bool
    """False if a word is in no document, and could not be corrected."""


def read(index: TextIndex, text: str) -> Reading:
    """Parse a query, replacing each word that the index lacks by those that it has one typo away."""
    unknown = _unknown(index, text)
    # A word with a digit is a name or a number, and its neighbour is another thing altogether.
    suspects = [word for word in unknown if len(word) in _CORRECTABLE_LENGTHS and word.isalpha()]
    letters = accumulate(map(len, suspects))
    tried = [word for word, so_far in zip(suspects, letters, strict=True) if so_far <= _MOST_LETTERS_TRIED]
    corrections = {word: found for word in tried if (found := _known_neighbours(index, word))}
    return Reading(query.parse(text, corrections), corrections, len(corrections) == len(unknown))


def _unknown(index: TextIndex, text: str) -> list[str]:
    """The query's words that are in no document. An identifier that is known as a whole counts as known."""
    words = [split(word) for word in query.correctable(text)]
    known = {*STOP_WORDS, *index.vocabulary.known(each for parts in words for each in ("".join(parts), *parts))}
    strange = (parts for parts in words if "".join(parts) not in known)
    return list(dict.fromkeys(part for parts in strange for part in parts if part not in known))


def _known_neighbours(index: TextIndex, word: str) -> list[str]:
    """The known words one typo away. The index holds stems, so it is asked about every such spelling."""
    return [spelling for spelling in index.vocabulary.known(_one_edit_away(word)) if spelling not in STOP_WORDS]


def _one_edit_away(word: str) -> Iterator[str]:
    letters = sorted({*_LETTERS, *word})
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:2] + tail[:1] + tail[2:]  # Two letters swapped.
        yield head + tail[1:]  # One left out.
        yield from (head + letter + tail for letter in letters)  # One added.
        yield from (head + letter + tail[1:] for letter in letters)  # One replaced.
