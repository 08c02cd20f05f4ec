"""Score a pool of candidates by keywords and by meaning. Each is scored exactly, so the order never varies."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from meridian import notice
from meridian.search.embedding import Embedder
from meridian.search.fulltext import index, query, ranking, spelling
from meridian.search.words import keywords, normalize, space_out

# From a large collection, the pool takes this many best keyword hits, and this many of the newest.
BY_KEYWORD = 50
BY_MEANING = 500

_KEYWORD_SHARE = 0.4
# Cosines of MiniLM: unrelated texts seldom reach the first, and texts on one subject often reach the second.
_NEAR, _CLOSE = 0.25, 0.45
# How much of their wording a note and a task must share for the note to be relevant.
_SOME_OVERLAP = 0.1  # If their cosine is at least _NEAR.
_ENOUGH_OVERLAP = 0.15  # If there is no embedding model.
_GREAT_OVERLAP = 0.45  # Whatever their cosine.
# A single shared word is often chance, so it counts for less than 1.
_LONE_WORD = 0.7
_LONG_TEXT_WORDS = 40
# The model reads about this much of a text, so a longer one is taken in pieces.
_PIECE, _MOST_PIECES = 500, 4
_BATCH = 20
# Nearly every task and every episode has some of these, so sharing one says nothing.
_ROUTINE_WORDS = """
    add always change check code create fail failed file files first fix fixed get goal implement make must need never
    new no not now one only please py run running set src task test tests update use used using work write
"""


class Scored(NamedTuple):
    """A text's position in the pool, and its score."""

    position: int
    score: float


def rank(text: str, pool: Sequence[str], embedder: Embedder | None) -> list[Scored]:
    """The texts that share a word with a query or are near it in meaning, best first."""
    with index.temporary(pool) as words:
        hits = ranking.rank(words, spelling.read(words, text).terms, max(1, len(pool))).hits
    coverage, cosines = dict(hits), _cosines(text, pool, embedder)
    last_first = reversed(range(len(cosines)))
    only_near = [position for position in last_first if cosines[position] >= _NEAR and position not in coverage]
    return _best_first(coverage, cosines, [*coverage, *only_near])


def relevant(task: str, pool: Sequence[str], embedder: Embedder | None) -> list[Scored]:
    """The texts that deserve a place in a task's prompt, best first. Nobody asked for them, so the bar is high."""
    overlap, cosines = _overlaps(task, pool), _cosines(task, pool, embedder)

    def is_relevant(position: int) -> bool:
        shared = overlap.get(position, 0.0)
        if not cosines:
            return shared >= _ENOUGH_OVERLAP
        needed_cosine = _NEAR if shared >= _SOME_OVERLAP else _CLOSE
        return cosines[position] >= needed_cosine or shared >= _GREAT_OVERLAP

    return _best_first(overlap, cosines, list(filter(is_relevant, reversed(range(len(pool))))))


def _best_first(by_keyword: dict[int, float], cosines: list[float], positions: list[int]) -> list[Scored]:
    def score(position: int) -> float:
        shared = by_keyword.get(position, 0.0)
        return _KEYWORD_SHARE * shared + (1 - _KEYWORD_SHARE) * cosines[position] if cosines else shared

    return sorted((Scored(position, score(position)) for position in positions), key=lambda each: -each.score)


def _overlaps(task: str, pool: Sequence[str]) -> dict[int, float]:
    """The distinctive words that each text shares with the task, over the geometric mean of how many both have."""
    wanted = _distinctive_words(task)
    with index.temporary(pool) as words:
        shared = Counter(position for word in wanted for position in words.matching(query.quoted(word)))

    def size(found: list[str]) -> int:
        return max(1, min(len(found), _LONG_TEXT_WORDS))

    overlaps: dict[int, float] = {}
    for position, count in shared.items():
        weight = count if count > 1 else _LONE_WORD
        mean_size = math.sqrt(size(wanted) * size(_distinctive_words(pool[position])))
        overlaps[position] = min(1.0, weight / mean_size)
    return overlaps


def _distinctive_words(text: str) -> list[str]:
    routine = _ROUTINE_WORDS.split()
    return [word for word in keywords(space_out(normalize(text))) if word not in routine]


def _cosines(text: str, pool: Sequence[str], embedder: Embedder | None) -> list[float]:
    """For each text in the pool, the cosine of its nearest piece to `text`. Empty without a model."""
    if not (embedder and pool and text.strip()):
        return []
    wanted = embedder.vectors(_pieces(text))
    cosines: list[float] = []
    with notice.progress("Comparing by meaning", len(pool), wanted=len(pool) > 5 * _BATCH) as report:
        for start in range(0, len(pool), _BATCH):
            cut = [_pieces(each) for each in pool[start : start + _BATCH]]
            vectors = iter(embedder.vectors([piece for pieces in cut for piece in pieces]))
            for pieces in cut:
                own = [next(vectors) for _ in pieces]
                cosines.append(max(float(one @ other) for one in own for other in wanted))
            report(len(cosines))
    return cosines


def _pieces(text: str) -> list[str]:
    """Even pieces of a short text; of a long one, its start and its end."""
    flat = " ".join(text.split())
    if len(flat) > (most := _PIECE * _MOST_PIECES):
        flat = flat[: most - _PIECE] + flat[-_PIECE:]
    size = math.ceil(len(flat) / math.ceil(len(flat) / _PIECE)) if flat else 1
    return [flat[start : start + size] for start in range(0, len(flat), size)] or [""]
