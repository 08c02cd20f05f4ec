"""Tier 2: order the best files by the embedding model (MiniLM) too, and fuse the two orders by reciprocal rank."""

from meridian.search import words
from meridian.search.code import paths
from meridian.search.code.index import Chunk, File, Index
from meridian.search.code.keywords import Candidate, ordered, path_weight
from meridian.search.code.query import Query
from meridian.search.embedding import Embedder
from meridian.text import is_under

_FILES_RERANKED = 8
_FUSION_CONSTANT = 60
_MOST_UNMATCHED = 128
# Below this cosine, MiniLM's order is mostly noise.
_LEAST_COSINE = 0.25


def rerank(index: Index, query: Query, ranked: list[Candidate], under: str, embedder: Embedder) -> list[Candidate]:
    """Reorder the best files. Two texts are embedded for each: its best chunk, and the names that it defines."""
    head = ranked[:_FILES_RERANKED]
    chunks = embedder.similarities(query.text, [_chunk_text(index, each.file, each.passages[0][0]) for each in head])
    outlines = embedder.similarities(query.text, [_outline_text(index, each.file) for each in head])
    places = range(len(head))
    similarity = [(chunks[at] + outlines[at]) * path_weight(head[at].file.path, query) for at in places]
    by_meaning = sorted(places, key=lambda at: -similarity[at])
    fused_score = [1 / (_FUSION_CONSTANT + at) + 1 / (_FUSION_CONSTANT + by_meaning.index(at)) for at in places]
    fused = sorted(places, key=lambda at: -fused_score[at])
    # Ranks say nothing of distance, so the scores stay in their places, and the files move among them.
    moved = [head[at]._replace(score=slot.score) for at, slot in zip(fused, head, strict=True)]
    if len(ranked) >= _FILES_RERANKED:
        return moved + ranked[_FILES_RERANKED:]
    return moved + _unmatched(index, query, ranked, under, embedder)


def _unmatched(index: Index, query: Query, ranked: list[Candidate], under: str, embedder: Embedder) -> list[Candidate]:
    """Files that share no word with the query but are near it in meaning.

    Only a bounded sample is embedded: one chunk of each large file in turn.
    """
    matched = {each.file.path for each in ranked}
    others = [file for path, file in index.files.items() if path not in matched and is_under(path, under)]
    others.sort(key=lambda file: (paths.is_secondary(file.path), -file.length))
    turns = [
        (turn, file, chunk)
        for file in others[:_MOST_UNMATCHED]
        for turn, chunk in enumerate(sorted(index.chunks(file), key=lambda chunk: not chunk.symbol))
    ]
    sample = [(file, chunk) for _, file, chunk in sorted(turns)[:_MOST_UNMATCHED]]
    cosines = embedder.similarities(query.text, [_chunk_text(index, file, chunk) for file, chunk in sample])
    ceiling = ranked[-1].score if ranked else 1
    best: dict[str, Candidate] = {}
    for cosine, (file, chunk) in sorted(zip(cosines, sample, strict=True), reverse=True):
        if cosine >= _LEAST_COSINE:
            score = ceiling * cosine / max(cosines) * path_weight(file.path, query)
            best.setdefault(file.path, Candidate(file, score, [(chunk, 1)]))
    return ordered(list(best.values()))


def _chunk_text(index: Index, file: File, chunk: Chunk) -> str:
    return _as_prose(file, [chunk.symbol, *index.lines(file.path, chunk.start_line, chunk.end_line)])


def _outline_text(index: Index, file: File) -> str:
    outermost_first = sorted(index.definitions(file), key=lambda each: (bool(each.parent), each.kind == "variable"))
    return _as_prose(file, list(dict.fromkeys(each.name for each in outermost_first)))


def _as_prose(file: File, texts: list[str]) -> str:
    """The end of a file's path and these texts, as plain words. MiniLM reads only 128 tokens, and knows English."""
    return " ".join(words.words(" ".join([*file.path.split("/")[-2:], *texts])))
