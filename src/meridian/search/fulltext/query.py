"""Turn any text into terms. Only quoted words reach FTS5, so nothing in a query is taken for its syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from meridian.search.words import STOP_WORDS, UNSPACED, WORD, normalize, space_out, split, tokenize

Corrections = Mapping[str, Sequence[str]]
"""For each misspelt word, the words that it may stand for."""

_MOST_TERMS = 2000
_LONGEST_TERM = 64


class Term(NamedTuple):
    """One thing that a document can match."""

    needs: tuple[tuple[str, ...], ...]
    """Groups of words or phrases. A document matches if it has one of each group."""
    emphasis: int = 1
    """2 for a phrase that the user put in quotes."""

    @property
    def phrases(self) -> list[str]:
        """The distinct words and phrases of all groups."""
        return list(dict.fromkeys(phrase for choices in self.needs for phrase in choices))

    @property
    def words(self) -> list[str]:
        return " ".join(self.phrases).split()

    @property
    def expression(self) -> str:
        """The term in FTS5's syntax."""
        return " AND ".join(any_of([quoted(phrase) for phrase in choices]) for choices in self.needs)


def parse(text: str, corrections: Corrections | None = None) -> list[Term]:
    """The distinct terms of a query. Stop words count only where it has nothing else."""
    found = list(dict.fromkeys(islice(_terms(normalize(text), corrections or {}), _MOST_TERMS)))
    return [term for term in found if term.emphasis > 1 or not STOP_WORDS.issuperset(term.words)] or found


def correctable(text: str) -> list[str]:
    """The words outside quotes, which may hold a typo. An identifier is one word here."""
    unquoted = " ".join(_split_at_quotes(normalize(text))[::2])
    return list(dict.fromkeys(WORD.findall(space_out(unquoted))))[:_MOST_TERMS]


def quoted(phrase: str) -> str:
    """A phrase as an FTS5 string."""
    return '"' + phrase.replace('"', '""') + '"'


def any_of(expressions: Sequence[str]) -> str:
    return f"({' OR '.join(expressions)})"


def _split_at_quotes(text: str) -> list[str]:
    """What is outside quotes and what is inside, in turn."""
    return re.split(r'"([^"]*)"', text.replace("\u201c", '"').replace("\u201d", '"'))


def _terms(text: str, corrections: Corrections) -> Iterator[Term]:
    for position, piece in enumerate(_split_at_quotes(text)):
        is_quoted = position % 2 == 1
        if is_quoted:
            yield from _phrase_terms(piece, emphasis=2)
            continue
        for chunk in piece.split():
            found = _words_and_pairs(chunk)
            for word in found:
                if " " in word:
                    yield from _phrase_terms(word)
                else:
                    yield from _word_terms(word, corrections)
            if len(found) > 1:
                # `src/auth.py` matches each of its words, and ranks highest where they stand together.
                yield from _phrase_terms(chunk)


def _words_and_pairs(chunk: str) -> list[str]:
    """The words of a chunk. In a script without spaces, each two neighbouring characters stand for a word."""
    if chunk.isascii():
        return WORD.findall(chunk)
    pieces = re.split(f"({UNSPACED}+)", chunk)
    pairs = [" ".join(run[start : start + 2]) for run in pieces[1::2] for start in range(max(1, len(run) - 1))]
    return [*WORD.findall(" ".join(pieces[::2])), *pairs]


def _phrase_terms(text: str, emphasis: int = 1) -> Iterator[Term]:
    if phrase := " ".join(tokenize(text)[:_LONGEST_TERM]):
        yield Term(((phrase,),), emphasis)


def _word_terms(word: str, corrections: Corrections) -> Iterator[Term]:
    parts = split(word)[:_LONGEST_TERM]
    spellings = [corrections.get(part) or [part] for part in parts if part not in STOP_WORDS or len(parts) == 1]
    if len(parts) == 1:
        yield Term((tuple(spellings[0]),))
    elif parts:
        # An identifier needs all of its parts, and ranks highest where they stand together.
        joined = "".join(parts)
        if spellings:
            yield Term(tuple((joined, *choices) for choices in spellings))
        yield Term(((joined, " ".join(parts)),))
