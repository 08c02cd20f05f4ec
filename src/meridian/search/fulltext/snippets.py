"""Choose the passage of a text that shows best why it was found."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from meridian.search.fulltext import index
from meridian.search.fulltext.query import Term, any_of, quoted
from meridian.search.words import normalize
from meridian.text import printable

_WIDTH = 200
_PASSAGE = re.compile(rf"\S(?:.{{0,{_WIDTH - 1}}}(?!\S)|.{{{_WIDTH - 1}}})")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_MOST_PASSAGES = 300


class Snippet(NamedTuple):
    """A short passage of a document."""

    part: int
    """Which of the document's parts it is from."""
    text: str


def best(documents: Iterable[Iterable[str]], terms: Sequence[Term]) -> list[Snippet]:
    """For each document, given in parts, the passage that matches most terms; else the first that is no heading."""
    cut = ([Snippet(n, text) for n, part in enumerate(parts) for text in _passages(part)] for parts in documents)
    candidates = [[_opening(passages), *_likeliest(passages, terms)] for passages in cut]
    scores = iter(_scores([passage.text for passages in candidates for passage in passages[1:]], terms))
    chosen: list[Snippet] = []
    for passages in candidates:
        own = [0, *islice(scores, len(passages) - 1)]
        chosen.append(passages[own.index(max(own))])
    return chosen


def _scores(passages: list[str], terms: Sequence[Term]) -> list[int]:
    scores = [0] * len(passages)
    with index.temporary(passages if terms else []) as small:
        for term in terms:
            # A phrase or an identifier's parts may straddle two passages, so its words count alone too.
            for weight, expression in ((3, term.expression), (1, any_of([quoted(word) for word in term.words]))):
                for number in small.matching(expression):
                    scores[number] += weight * term.emphasis
    return scores


def _opening(passages: list[Snippet]) -> Snippet:
    for passage in passages:
        if not passage.text.startswith("#"):
            return passage
    return passages[0] if passages else Snippet(0, "")


def _passages(text: str) -> Iterable[str]:
    """Cut a text into lines, sentences or pieces of sentences that are short enough to show."""
    for line in printable(text).splitlines():
        flat = " ".join(line.split())
        sentences = _SENTENCE_END.split(flat) if len(flat) > _WIDTH else [flat]
        for sentence in sentences:
            pieces = [sentence] if 0 < len(sentence) <= _WIDTH else _PASSAGE.findall(sentence)
            for position, piece in enumerate(pieces, 1):
                before = "…" if position > 1 else ""
                after = "…" if position < len(pieces) else ""
                yield before + piece + after


def _likeliest(passages: list[Snippet], terms: Sequence[Term]) -> list[Snippet]:
    """The passages that hold most of the terms' starts. Stemming all of a long transcript would be slow."""
    if len(passages) <= _MOST_PASSAGES:
        return passages
    words = {word for term in terms for word in term.words}
    starts = [*words, *(word[: max(2, min(len(word) - 2, 5))] for word in words)]

    def matching_starts(passage: Snippet) -> int:
        text = normalize(passage.text).lower()
        return sum(start in text for start in starts)

    return sorted(passages, key=matching_starts, reverse=True)[:_MOST_PASSAGES]
