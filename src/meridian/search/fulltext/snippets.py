"""Choose the passage of a text that shows best why it was found."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from meridian.search.fulltext import index, tokens
from meridian.search.fulltext.query import Term, any_of, quoted
from meridian.text import printable

_WIDTH = 200
_PASSAGE = re.compile(rf"\S(?:.{{0,{_WIDTH - 1}}}(?!\S)|.{{{_WIDTH - 1}}})")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_MOST_PASSAGES = 300


class Snippet(NamedTuple):
    part: int
    """Which of the document's parts it is from."""
    text: str


def best(parts: Iterable[str], terms: Sequence[Term]) -> Snippet:
    """The passage that matches most terms; without one, the first that is not a heading."""
    passages = [Snippet(number, text) for number, part in enumerate(parts) for text in _passages(part)]
    likely = _likely(passages, terms)
    scores = [0] * len(likely)
    with index.temporary(passage.text for passage in likely) as small:
        for term in terms:
            # A phrase or an identifier's parts may straddle two passages, so its words count alone too.
            for weight, expression in ((3, term.expression), (1, any_of([quoted(word) for word in term.words]))):
                for number in small.matching(expression):
                    scores[number] += weight * term.emphasis
    if any(scores):
        return likely[scores.index(max(scores))]
    return next(
        (each for each in passages if not each.text.startswith("#")), passages[0] if passages else Snippet(0, "")
    )


def _passages(text: str) -> Iterable[str]:
    for line in printable(text).splitlines():
        flat = " ".join(line.split())
        for sentence in _SENTENCE_END.split(flat) if len(flat) > _WIDTH else [flat]:
            pieces = _PASSAGE.findall(sentence)
            for position, piece in enumerate(pieces, 1):
                yield "…" * (position > 1) + piece + "…" * (position < len(pieces))


def _likely(passages: list[Snippet], terms: Sequence[Term]) -> list[Snippet]:
    """Stemming a whole long transcript would be slow, so only passages with the starts of the words go on."""
    if len(passages) <= _MOST_PASSAGES:
        return passages
    words = {word for term in terms for word in term.words}
    starts = [*words, *(word[: max(2, min(len(word) - 2, 5))] for word in words)]

    def promise(passage: Snippet) -> int:
        text = tokens.normal(passage.text).lower()
        return -sum(start in text for start in starts)

    return sorted(passages, key=promise)[:_MOST_PASSAGES]
