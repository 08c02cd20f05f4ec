"""Search the code: keywords, then meaning, then the graph, stopping as soon as the best hit is clear."""

from typing import NamedTuple

from meridian.search.code import keywords, terms
from meridian.search.code.index import Chunk, Index, with_index
from meridian.search.code.keywords import Candidate
from meridian.search.code.query import Query, parse
from meridian.store.project import Project
from meridian.text import one_line

TASK_FILES = 5
"""The hits for a task start with one from each of this many files."""
_MOST_HITS = 10
_LEAST_SCORE_SHOWN = 0.4
_CLEAR_LEAD = 1.25
_SHORT_QUERY_WORDS = 3
# Each further chunk of a file is worth less than a first look at another file.
_SAME_FILE_DISCOUNT = 0.6


class Tiers(NamedTuple):
    """Which of the two tiers after the keywords to run."""

    meaning: bool = False
    graph: bool = False


_KEYWORDS_ONLY = Tiers()


class Hit(NamedTuple):
    """One chunk of a file that a search found."""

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
    insist: Tiers = _KEYWORDS_ONLY,
    download: bool = True,
    is_task: bool = False,
) -> list[Hit]:
    """The best chunks; without a `limit`, those that score near the best.

    A later tier runs if the caller insists on it, or if the config has it on and the best hit is not yet clear.
    If the text is a task, the search is for the files that it will change, and the git history counts too.
    """
    query = parse(text)

    def answer(index: Index) -> list[Hit]:
        if not (index.files and query.keywords):
            return []
        if is_task:
            from meridian.search.code import commits, history

            earlier = commits.recent(project, query.keywords + query.compounds)
            ranked = history.rank(index, query, earlier, under, limit or _MOST_HITS)
        else:
            ranked = keywords.rank(index, query, under, limit or _MOST_HITS)
        configured = _KEYWORDS_ONLY if _is_confident(query, ranked) else _configured(project)
        if insist.meaning or configured.meaning:
            from meridian.search import embedding
            from meridian.search.code import meaning

            if embedder := embedding.load(project, download=download):
                ranked = meaning.rerank(index, query, ranked, under, embedder)
        if insist.graph or (configured.graph and not _is_confident(query, ranked)):
            from meridian.search.code import graph

            ranked = graph.expand(index, query, ranked, under)
        return _hits(index, query, ranked, limit, TASK_FILES if is_task else 0)

    return with_index(project, answer)


def _configured(project: Project) -> Tiers:
    from meridian.config import settings
    from meridian.config.sections.code import Settings

    config = settings.read(project, Settings)
    return Tiers(meaning=config.semantic, graph=config.graph)


def _is_confident(query: Query, ranked: list[Candidate]) -> bool:
    """Whether the best file holds every word of a short query, or most of a long one and is well ahead."""
    if not ranked:
        return False
    best, *rest = ranked
    if len(query.text.split()) <= _SHORT_QUERY_WORDS and best.coverage == 1:
        return True
    return best.coverage >= 0.5 and (not rest or best.score >= _CLEAR_LEAD * rest[0].score)


def _hits(index: Index, query: Query, ranked: list[Candidate], limit: int | None, leading_files: int) -> list[Hit]:
    """The best chunk of each of the leading files, and then the best chunks over all files."""
    most = limit or _MOST_HITS
    leading: list[tuple[float, str, Chunk]] = []
    others: list[tuple[float, str, Chunk]] = []
    for candidate in ranked:
        for place, (chunk, share) in enumerate(candidate.passages[:most]):
            score = candidate.score / ranked[0].score * share * _SAME_FILE_DISCOUNT ** min(place, 2)
            if place == 0 and len(leading) < leading_files:
                leading.append((score, candidate.file.path, chunk))
            elif limit or score >= _LEAST_SCORE_SHOWN:
                others.append((score, candidate.file.path, chunk))
    others.sort(key=lambda entry: entry[0], reverse=True)
    return [_hit(index, query, score, path, chunk) for score, path, chunk in (leading + others)[:most]]


def _hit(index: Index, query: Query, score: float, path: str, chunk: Chunk) -> Hit:
    lines = index.lines(path, chunk.start_line, chunk.end_line)
    # A stem is the start of its word, but for a last letter that stemming may have changed.
    starts = [stem[:-1] if len(stem) > 4 else stem for stem in query.keywords + query.compounds]

    def matches(line: str) -> int:
        spaced = f" {terms.expand(line)}"
        return sum(f" {start}" in spaced for start in starts)

    line = one_line(max(lines, key=matches, default=""))
    return Hit(path, chunk.start_line, chunk.end_line, round(score, 3), chunk.symbol, "\n".join(lines), line)
