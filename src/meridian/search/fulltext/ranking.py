"""Rank documents by how much of the query they match, rare terms counting for more; then by BM25; then newest first."""

import heapq
import math
from collections.abc import Sequence, Set
from typing import NamedTuple

from meridian.search.fulltext.index import TextIndex
from meridian.search.fulltext.query import Term, any_of

_MOST_TERMS = 32
# BM25 costs about 2 microseconds a document, and tells little about a term that is in more documents than this.
_COMMON_TERM_DOCUMENTS = 20_000
_MOST_TIED = 3000


class Hit(NamedTuple):
    """A document that matches a query."""

    number: int
    coverage: float
    """The share of the query that it matches, by weight."""


class _WeightedTerm(NamedTuple):
    documents: int
    expression: str
    weight: int


def rank(index: TextIndex, terms: Sequence[Term], limit: int, allowed: Set[int] | None = None) -> list[Hit]:
    """The best `limit` documents, of all or of those in `allowed`."""
    if whole_matches := _among_whole_matches(index, terms, limit, allowed):
        return whole_matches
    every = _weigh(index, terms)
    weighted = [term for term in every if term.documents][:_MOST_TERMS]
    scores = _accumulate(index, weighted, limit, allowed)
    if not scores:
        return []
    lowest_score = heapq.nlargest(limit, scores.values())[-1]
    tied = sorted(number for number, score in scores.items() if score == lowest_score)
    newest_tied = tied[-max(limit, _MOST_TIED) :]
    contenders = [number for number, score in scores.items() if score > lowest_score] + newest_tied
    distinctive = [term for term in weighted if term.documents <= _COMMON_TERM_DOCUMENTS] or weighted[:1]
    bm25 = index.bm25(any_of([term.expression for term in distinctive]), contenders)
    best = heapq.nlargest(limit, ((scores[number], bm25.get(number, 0.0), number) for number in contenders))
    whole = sum(term.weight for term in every)
    return [Hit(number, score / whole) for score, _, number in best]


def _among_whole_matches(index: TextIndex, terms: Sequence[Term], limit: int, allowed: Set[int] | None) -> list[Hit]:
    """The best documents if very many match every term, else none. Then no term needs counting or weighing."""
    if not 0 < len(terms) <= _MOST_TERMS:
        return []
    expression = " AND ".join(f"({term.expression})" for term in terms)
    newest = index.newest_matching(expression, _MOST_TIED)
    contenders = newest if allowed is None else [number for number in newest if number in allowed]
    if len(newest) < _MOST_TIED or len(contenders) < limit:
        return []
    bm25 = index.bm25(expression, contenders)
    return [Hit(number, 1.0) for number in heapq.nlargest(limit, contenders, key=bm25.__getitem__)]


def _weigh(index: TextIndex, terms: Sequence[Term]) -> list[_WeightedTerm]:
    """Weigh each term by its rarity, rarest first. Weights are integers, so that equal sums compare as equal."""
    size = index.size() or 1
    counted = ((index.count(term.expression), term) for term in terms)
    return sorted(
        _WeightedTerm(count, term.expression, term.emphasis * round(100 * (2 + math.log(size / (count or 1)))))
        for count, term in counted
    )


def _accumulate(index: TextIndex, terms: list[_WeightedTerm], limit: int, allowed: Set[int] | None) -> dict[int, int]:
    """The summed weights of each document that can reach the top. This is the MaxScore method, so it is exact."""
    scores: dict[int, int] = {}
    only_among = ""
    for position, (_, expression, weight) in enumerate(terms):
        reachable = sum(term.weight for term in terms[position:])
        if not only_among and len(scores) >= limit and heapq.nlargest(limit, scores.values())[-1] > reachable:
            only_among = any_of([term.expression for term in terms[:position]]) + " AND "
        found = index.matching(only_among + expression)
        if allowed is not None:
            found = allowed & set(found)
        for number in found:
            scores[number] = scores.get(number, 0) + weight
    return scores
