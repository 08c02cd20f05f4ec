"""Rank documents by how much of the query they match, rare terms counting for more; then by BM25; then newest first."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from meridian.search.fulltext.bitmap import Bitmap
from meridian.search.fulltext.index import TextIndex
from meridian.search.fulltext.matching import Match, Matcher
from meridian.search.fulltext.query import Term

_MOST_TIED = 3000


class Hit(NamedTuple):
    """A document that matches a query."""

    number: int
    coverage: float
    """The share of the query that it matches, by weight."""


class Ranking(NamedTuple):
    """The best documents, and what became of the query's terms."""

    hits: list[Hit]
    terms: list[Term]
    """The terms that counted."""
    lacks_a_phrase: bool
    """True if a quoted phrase is in no document."""


class _Weighted(NamedTuple):
    documents: Bitmap
    weight: int


def rank(index: TextIndex, terms: Sequence[Term], limit: int, allowed: Bitmap | None = None) -> Ranking:
    """The best `limit` documents, of all or of those in `allowed`."""
    matcher = Matcher(index, terms)
    matches, size = matcher.matches(allowed), matcher.size
    counted = [match for match in matches if match.documents]
    weighted = [_Weighted(match.documents, _weight(match, size)) for match in matches if match.documents]
    scores = _contenders(weighted, limit)
    sharing = Counter(scores.values())
    bm25 = matcher.bm25(counted, [number for number, score in scores.items() if sharing[score] > 1])
    best = sorted(((score, bm25.get(number, 0.0), number) for number, score in scores.items()), reverse=True)
    whole = sum(_weight(match, size) for match in matches)
    return Ranking(
        [Hit(number, score / whole) for score, _, number in best[:limit]],
        [match.term for match in counted],
        any(match.term.emphasis > 1 and not match.frequency for match in matches),
    )


def _weight(match: Match, size: int) -> int:
    """A rarer term weighs more. Weights are integers, so that equal sums compare as equal."""
    return match.term.emphasis * round(100 * (2 + math.log(size / min(match.frequency or 1, size))))


def _contenders(terms: list[_Weighted], limit: int) -> dict[int, int]:
    """The summed weights of the best `limit` documents, and of the newest that tie with the last of them."""
    digits = _sum(terms)
    ahead, tied, tied_score = Bitmap(), Bitmap(), 0
    for term in terms:
        tied |= term.documents
    # This finds the score of the last place, one binary digit at a time from the highest.
    for place in reversed(range(len(digits))):
        higher = tied & digits[place]
        if len(ahead) + len(higher) >= limit:
            tied, tied_score = higher, tied_score + (1 << place)
        else:
            ahead, tied = ahead | higher, tied - higher
    scores = dict.fromkeys(islice(tied.highest_first(), min(len(tied), max(limit, _MOST_TIED))), tied_score)
    for place, digit in enumerate(digits):
        for number in (ahead & digit).highest_first():
            scores[number] = scores.get(number, 0) + (1 << place)
    return scores


def _sum(terms: list[_Weighted]) -> list[Bitmap]:
    """Add up the weights of all documents at once, in binary. Item N has the documents whose sum has bit N set."""
    digits = [Bitmap()] * sum(term.weight for term in terms).bit_length()
    for documents, weight in terms:
        for place in range(weight.bit_length()):
            if weight >> place & 1:
                _add_one(digits, place, documents)
    return digits


def _add_one(digits: list[Bitmap], place: int, documents: Bitmap) -> None:
    carry = documents
    while carry:
        digits[place], carry = digits[place] ^ carry, digits[place] & carry
        place += 1
