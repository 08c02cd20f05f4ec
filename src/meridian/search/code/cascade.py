"""Search the code: keywords, then meaning, then the graph, stopping as soon as the best hit is clear."""

from collections.abc import Collection
from typing import NamedTuple

from meridian.search.code import graph, keywords, terms
from meridian.search.code.index import Chunk, Index, consult
from meridian.search.code.keywords import Candidate
from meridian.search.code.query import Query, parse
from meridian.store.project import Project
from meridian.text import one_line

_MOST_HITS = 10
_WORTH_SHOWING = 0.4
_CLEAR_LEAD = 1.25
_KEYWORD_QUERY = 3
# Each further chunk of a file is worth less than a first look at another file.
_REPEAT = 0.6


class Hit(NamedTuple):
    path: str
    start_line: int
    end_line: int
    score: float
    """The best hit has 1."""
    symbol: str
    text: str
    line: str
    """The line that matches best."""


def search(
    project: Project,
    text: str,
    limit: int | None = None,
    under: str = "",
    *,
    tiers: Collection[str] = (),
    download: bool = True,
) -> list[Hit]:
    """The best chunks. Without a `limit`, those that score near the best. Without `tiers`, those of the config."""
    query = parse(text)

    def answer(index: Index) -> list[Hit]:
        if not (index.files and query.keywords):
            return []
        ranked = keywords.rank(index, query, under, limit or _MOST_HITS)
        if not _is_confident(query, ranked):
            ranked = _refine(project, index, query, ranked, under, tiers, download)
        return _hits(index, query, ranked, limit)

    return consult(project, answer)


def _refine(
    project: Project,
    index: Index,
    query: Query,
    ranked: list[Candidate],
    under: str,
    tiers: Collection[str],
    download: bool,
) -> list[Candidate]:
    from meridian.config import settings
    from meridian.config.sections.code import Settings

    chosen = settings.read(project, Settings)
    if "meaning" in tiers if tiers else chosen.meaning:
        from meridian.search import embedding
        from meridian.search.code import meaning

        if embedder := embedding.load(project, download=download):
            ranked = meaning.rerank(index, query, ranked, embedder)
    if "graph" in tiers if tiers else chosen.graph:
        ranked = graph.expand(index, query, ranked, under)
    return ranked


def _is_confident(query: Query, ranked: list[Candidate]) -> bool:
    if len(ranked) < 2:
        return True
    best, second = ranked[:2]
    is_literal = (query.is_symbol or len(query.text.split()) <= _KEYWORD_QUERY) and best.coverage == 1
    return is_literal or best.score >= _CLEAR_LEAD * second.score


def _hits(index: Index, query: Query, ranked: list[Candidate], limit: int | None) -> list[Hit]:
    scored = [
        (each.score / ranked[0].score * share * _REPEAT ** min(place, 2), each.file.path, chunk)
        for each in ranked
        for place, (chunk, share) in enumerate(each.passages[: limit or _MOST_HITS])
    ]
    best = sorted(scored, key=lambda entry: -entry[0])[: limit or _MOST_HITS]
    return [_hit(index, query, *entry) for entry in best if limit or entry[0] >= _WORTH_SHOWING]


def _hit(index: Index, query: Query, score: float, path: str, chunk: Chunk) -> Hit:
    lines = index.lines(path, chunk.start_line, chunk.end_line)
    # A stem is the start of its word, but for a last letter that stemming may have changed.
    starts = [stem[:-1] if len(stem) > 4 else stem for stem in query.keywords + query.compounds]

    def matches(line: str) -> int:
        spaced = f" {terms.expand(line)}"
        return sum(f" {start}" in spaced for start in starts)

    line = one_line(max(lines, key=matches, default=""))
    return Hit(path, chunk.start_line, chunk.end_line, round(score, 3), chunk.symbol, "\n".join(lines), line)
