"""Turn any text into terms. Only quoted words reach FTS5, so nothing in a query is taken for its syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from meridian.search.fulltext import tokens
from meridian.search.words import STOP_WORDS, WORD, split, words

Corrections = Mapping[str, Sequence[str]]

_MOST_TERMS = 2000
_LONGEST_TERM = 64


class Term(NamedTuple):
    """One thing that a document can match."""

    expression: str
    words: tuple[str, ...]
    emphasis: int = 1


def parse(text: str, corrections: Corrections | None = None) -> list[Term]:
    """The distinct terms of a query. Stop words count only where it has nothing else."""
    found = list(dict.fromkeys(islice(_terms(tokens.normal(text), corrections or {}), _MOST_TERMS)))
    return [term for term in found if term.emphasis > 1 or not STOP_WORDS.issuperset(term.words)] or found


def correctable(text: str) -> list[str]:
    """The words outside quotes, which may hold a typo. An identifier is one word here."""
    unquoted = " ".join(_by_quotes(tokens.normal(text))[::2])
    return list(dict.fromkeys(WORD.findall(tokens.spaced(unquoted))))[:_MOST_TERMS]


def quoted(phrase: str) -> str:
    return '"' + phrase.replace('"', '""') + '"'


def any_of(expressions: Sequence[str]) -> str:
    return f"({' OR '.join(expressions)})"


def _by_quotes(text: str) -> list[str]:
    """What is outside quotes and what is inside, in turn."""
    return re.split(r'"([^"]*)"', text.replace("\u201c", '"').replace("\u201d", '"'))


def _terms(text: str, corrections: Corrections) -> Iterator[Term]:
    for position, piece in enumerate(_by_quotes(text)):
        if position % 2:
            yield from _phrase(piece, emphasis=2)
            continue
        for chunk in piece.split():
            found = _words_and_pairs(chunk)
            for word in found:
                yield from _word(word, corrections) if " " not in word else _phrase(word)
            if len(found) > 1:
                # `src/auth.py` matches each of its words, and ranks highest where they stand together.
                yield from _phrase(chunk)


def _words_and_pairs(chunk: str) -> list[str]:
    """In a script without spaces, each two neighbouring characters stand for a word."""
    if chunk.isascii():
        return WORD.findall(chunk)
    pieces = re.split(f"({tokens.UNSPACED}+)", chunk)
    pairs = [" ".join(run[start : start + 2]) for run in pieces[1::2] for start in range(max(1, len(run) - 1))]
    return [*WORD.findall(" ".join(pieces[::2])), *pairs]


def _phrase(text: str, emphasis: int = 1) -> Iterator[Term]:
    if parts := tuple(words(tokens.spaced(text))[:_LONGEST_TERM]):
        yield Term(quoted(" ".join(parts)), parts, emphasis)


def _word(word: str, corrections: Corrections) -> Iterator[Term]:
    parts = split(word)[:_LONGEST_TERM]
    spellings = [corrections.get(part) or [part] for part in parts if part not in STOP_WORDS or len(parts) == 1]
    each = " AND ".join(any_of([quoted(spelling) for spelling in choices]) for choices in spellings)
    meant = tuple(spelling for choices in spellings for spelling in choices)
    if len(parts) == 1:
        yield Term(each, meant)
    elif parts:
        # An identifier needs all of its parts, and ranks highest where they stand together.
        joined = "".join(parts)
        if each:
            yield Term(any_of([quoted(joined), f"({each})"]), (joined, *meant))
        yield Term(any_of([quoted(joined), quoted(" ".join(parts))]), (joined, *parts))
