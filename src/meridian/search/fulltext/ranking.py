"""Rank documents by how much of the query they match, rare terms counting for more; then by BM25; then newest first."""

import heapq
import math
from collections.abc import Sequence, Set
from typing import NamedTuple

from meridian.search.fulltext.index import TextIndex
from meridian.search.fulltext.query import Term, any_of

_MOST_TERMS = 32
# BM25 costs about 2 microseconds a document, and tells little about a term that is in more documents than this.
_MANY = 20_000


class Hit(NamedTuple):
    number: int
    coverage: float
    """The share of the query that it matches, by weight."""


class _Weighed(NamedTuple):
    documents: int
    expression: str
    weight: int


def rank(index: TextIndex, terms: Sequence[Term], limit: int, allowed: Set[int] | None = None) -> list[Hit]:
    every = _weigh(index, terms)
    weighed = [term for term in every if term.documents][:_MOST_TERMS]
    scores = _accumulate(index, weighed, limit, allowed)
    if not scores:
        return []
    floor = heapq.nlargest(limit, scores.values())[-1]
    tied = sorted(number for number, score in scores.items() if score == floor)
    contenders = [number for number, score in scores.items() if score > floor] + tied[-max(limit, _MANY) :]
    telling = [term for term in weighed if term.documents <= _MANY] or weighed[:1]
    bm25 = index.bm25(any_of([term.expression for term in telling]), contenders)
    best = heapq.nlargest(limit, ((scores[number], bm25.get(number, 0.0), number) for number in contenders))
    whole = sum(term.weight for term in every)
    return [Hit(number, score / whole) for score, _, number in best]


def _weigh(index: TextIndex, terms: Sequence[Term]) -> list[_Weighed]:
    """Rarest first. Weights are whole, so that equal sums compare as equal."""
    size = index.size() or 1
    counted = ((index.count(term.expression), term) for term in terms)
    return sorted(
        _Weighed(count, term.expression, term.emphasis * round(100 * (2 + math.log(size / (count or 1)))))
        for count, term in counted
    )


def _accumulate(index: TextIndex, terms: list[_Weighed], limit: int, allowed: Set[int] | None) -> dict[int, int]:
    """The summed weights of each document that can reach the top. This is the MaxScore method, so it is exact."""
    scores: dict[int, int] = {}
    only_among = ""
    for position, (_, expression, weight) in enumerate(terms):
        reachable = sum(term.weight for term in terms[position:])
        if not only_among and len(scores) >= limit and heapq.nlargest(limit, scores.values())[-1] > reachable:
            only_among = any_of([term.expression for term in terms[:position]]) + " AND "
        found = index.matching(only_among + expression)
        for number in found if allowed is None else allowed & set(found):
            scores[number] = scores.get(number, 0) + weight
    return scores
