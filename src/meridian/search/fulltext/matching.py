"""Find the documents of a query's terms, with a bounded amount of work.

A word is cheap: it is rare, or it has a bitmap. A phrase of common words is dear, since FTS5 must compare their
positions in every document that has them all. Costs are counted in steps, each about what FTS5 does for one word
in one document.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from meridian.search.fulltext.bitmap import Bitmap
from meridian.search.fulltext.index import TextIndex
from meridian.search.fulltext.query import Term, any_of, quoted
from meridian.search.fulltext.vocabulary import Stem, rarest

_MOST_TERMS = 32
_STEPS = 280_000
_MOST_STEPS_FOR_BM25 = 230_000
# This share of the steps survives the dearest term, for cheap phrases and for breaking ties by rare words.
_SHARE_KEPT = 0.1
_STEPS_TO_START = 500
_STEPS_TO_RETURN = 2
_STEPS_TO_SCORE = 25
_PASSED_IN_A_STEP = 5
_DOCUMENTS_ON_A_PAGE = 200


class Match(NamedTuple):
    """A term, and what an index has of it."""

    term: Term
    documents: Bitmap | None
    """None if the term was left out."""
    frequency: int
    """How many documents have it. For a term that was left out, this is an upper bound."""


class Matcher:
    """Answers one query from an index, and counts the steps that this takes."""

    def __init__(self, index: TextIndex, terms: Sequence[Term]) -> None:
        self.size = index.size() or 1
        self._index = index
        self._terms = terms
        self._stems = index.vocabulary.look_up(phrase for term in terms for phrase in term.phrases)
        self._steps_left = _STEPS
        self._by_stem: dict[str, Bitmap] = {}

    def matches(self, allowed: Bitmap | None) -> list[Match]:
        """Find the allowed documents of each term: first of those in quotes, then of the rarest.

        Terms are left out once enough have been found. So is a phrase that there are too few steps left for, unless
        nothing has matched yet.
        """
        matches: list[Match] = []
        terms_left, has_hits = _MOST_TERMS, False
        for term in sorted(self._terms, key=lambda each: (-each.emphasis, self._most_documents(each))):
            most = self._most_documents(term)
            is_too_dear = self._phrase_steps(term) > self._steps_left
            if not most or not terms_left or (has_hits and is_too_dear):
                matches.append(Match(term, None, most))
                continue
            everywhere = self._documents(term)
            documents = everywhere if allowed is None else everywhere & allowed
            matches.append(Match(term, documents, len(everywhere)))
            has_hits = has_hits or bool(documents)
            terms_left -= bool(everywhere)
        return matches

    def bm25(self, matches: Sequence[Match], numbers: Sequence[int]) -> dict[int, float]:
        """The BM25 scores of some documents, by as many of the rarest terms as there are steps left for."""
        if not numbers:
            return {}
        # FTS5 first counts all documents of each term, and then goes through those between the two ends.
        share_between = min(1, (max(numbers) - min(numbers)) / self.size)
        steps_left = min(self._steps_left, _MOST_STEPS_FOR_BM25) - _STEPS_TO_SCORE * len(numbers)
        expressions: list[str] = []
        for match in sorted(matches, key=lambda each: each.frequency):
            documents = sum(rarest(self._stems[phrase]) for phrase in match.term.phrases)
            counting = documents / _PASSED_IN_A_STEP + self._phrase_steps(match.term)
            steps = counting + (documents + self._phrase_steps(match.term)) * share_between
            if steps <= steps_left:
                expressions.append(match.term.expression)
                steps_left -= steps
        return self._index.bm25(any_of(expressions), numbers) if expressions else {}

    def _documents(self, term: Term) -> Bitmap:
        self._spend(self._phrase_steps(term))
        having = {phrase: self._having(phrase) for phrase in term.phrases}
        groups = (reduce(Bitmap.__or__, [having[phrase] for phrase in choices]) for choices in term.needs)
        return reduce(Bitmap.__and__, groups)

    def _having(self, phrase: str) -> Bitmap:
        stems = self._stems[phrase]
        if not rarest(stems):
            return Bitmap()
        if len(stems) > 1:
            return self._read(phrase)
        # Several corrections of a typo often have one stem.
        if (stem := stems[0].text) not in self._by_stem:
            stored = self._index.vocabulary.bitmap(stem)
            self._by_stem[stem] = self._read(phrase) if stored is None else stored
        return self._by_stem[stem]

    def _read(self, phrase: str) -> Bitmap:
        numbers = self._index.matching(quoted(phrase))
        self._spend(_STEPS_TO_RETURN * len(numbers))
        return Bitmap.of(numbers)

    def _spend(self, steps: int) -> None:
        self._steps_left = max(round(_SHARE_KEPT * self._steps_left), self._steps_left - steps)

    def _most_documents(self, term: Term) -> int:
        """An upper bound on the number of documents that match a term. It is exact for a word."""
        return min(sum(rarest(self._stems[phrase]) for phrase in choices) for choices in term.needs)

    def _phrase_steps(self, term: Term) -> int:
        return sum(_steps(self._stems[phrase], self.size) for phrase in term.phrases)


def _steps(stems: list[Stem], size: int) -> int:
    """About what it costs FTS5 to find a phrase in `size` documents. Nothing for a single word."""
    fewest = rarest(stems)
    if len(stems) == 1 or not fewest:
        return 0
    # FTS5 jumps over the pages between two documents of the rarest stem, but passes each document on a page.
    passed = sum(min(stem.documents, _DOCUMENTS_ON_A_PAGE * fewest) for stem in stems)
    shares = [stem.documents / size for stem in stems]
    # It compares positions where a document has every stem. One that nearly all documents have is in each many times.
    compared = size * math.prod(shares) * sum(1 / _PASSED_IN_A_STEP + share**30 for share in shares)
    return _STEPS_TO_START + passed // _PASSED_IN_A_STEP + round(compared)
