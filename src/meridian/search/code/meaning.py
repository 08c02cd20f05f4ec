"""Tier 2: rerank the best files by MiniLM, and fuse the two orders by reciprocal rank."""

from meridian.search import words
from meridian.search.code.index import Index
from meridian.search.code.keywords import Candidate, weight_of
from meridian.search.code.query import Query
from meridian.search.embedding import Embedder

_DEPTH = 10
_K = 60
_WEIGHT = 0.5


def rerank(index: Index, query: Query, ranked: list[Candidate], embedder: Embedder) -> list[Candidate]:
    """Only the best chunk of each of the best files is embedded."""
    head = ranked[:_DEPTH]
    cosines = embedder.similarities(query.text, [_as_prose(index, each) for each in head])
    places = range(len(head))
    by_meaning = sorted(places, key=lambda place: -(1 + cosines[place]) * weight_of(head[place].file.path, query))
    fused = sorted(places, key=lambda place: -1 / (_K + place) - _WEIGHT / (_K + by_meaning.index(place)))
    # Ranks say nothing of distance, so the scores stay in their places, and the files move among them.
    return [head[place]._replace(score=slot.score) for place, slot in zip(fused, head, strict=True)] + ranked[_DEPTH:]


def _as_prose(index: Index, candidate: Candidate) -> str:
    """MiniLM knows English and reads 128 tokens, which punctuation would waste."""
    chunk, path = candidate.passages[0][0], candidate.file.path
    lines = index.lines(path, chunk.start_line, chunk.end_line)
    return " ".join(words.words(" ".join([*path.split("/")[-2:], chunk.symbol, *lines])))
