"""BM25 for a whole file, for the names that it defines, and for each of its chunks."""

import math
from collections import defaultdict
from typing import NamedTuple

from meridian.search.code.database import CHUNK_BITS
from meridian.search.code.index import Chunk, File, Index


class Bm25(NamedTuple):
    """BM25's two constants: how slowly repeats saturate, and how much length counts against a text."""

    k1: float
    b: float

    def score(self, count: int, relative_length: float) -> float:
        return count / (count + self.k1 * (1 - self.b + self.b * relative_length))


# In code, length counts for less than in prose: a long function or file is often the central one.
_CHUNK = Bm25(1.2, 0.3)
# In a whole file, repeats saturate more slowly.
_FILE = Bm25(4, 0.4)
_NAMES = Bm25(1.2, 0.4)
MESSAGE = Bm25(1.2, 0.75)


def rarity(holding: int, total: int) -> float:
    """BM25's weight for a term that this many of all the texts hold."""
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


class Term(NamedTuple):
    """One stem of a query: its weight, and how often it occurs in each chunk, chunk's names and content, by id."""

    weight: float
    in_chunks: dict[int, int]
    in_names: dict[int, int]
    in_contents: dict[int, int]


class Scorer:
    """Scores the files and chunks of an index against one query."""

    def __init__(self, index: Index, stems: list[str]) -> None:
        self._index = index
        distinct = [files[0] for files in index.files_by_content.values()]
        length = sum(file.length for file in distinct)
        self._chunk_count = sum(file.chunks for file in distinct)
        self._mean_file = length / len(distinct)
        self._mean_chunk = length / self._chunk_count
        self.terms = {stem: self._term(stem) for stem in stems}

    def bodies(self) -> dict[str, float]:
        """Each matching file's score for its whole text."""
        return self._files([(term.weight, term.in_contents) for term in self.terms.values()], _FILE)

    def phrases(self, pairs: list[tuple[str, str]]) -> dict[str, float]:
        """Each file's score for the pairs of words that it has side by side."""
        scores: dict[str, float] = defaultdict(float)
        for pair in pairs:
            contents = self._index.with_phrase(pair)
            weight = rarity(len(contents), len(self._index.files_by_content))
            for content in contents:
                for file in self._index.files_by_content[content]:
                    scores[file.path] += weight
        return scores

    def names(self) -> dict[str, float]:
        """Each matching file's score for the names that it defines."""
        return self._files([(term.weight, _by_content(term.in_names)) for term in self.terms.values()], _NAMES)

    def chunks(self, file: File) -> dict[Chunk, float]:
        """The score of each chunk of a file. A word in a name that the chunk defines counts twice."""
        chunks = self._index.chunks(file)
        scores = dict.fromkeys(chunks, 0.0)
        for weight, in_chunks, in_names, in_contents in self.terms.values():
            if file.content in in_contents:
                for chunk in (each for each in chunks if each.id in in_chunks):
                    count = in_chunks[chunk.id] + in_names.get(chunk.id, 0)
                    scores[chunk] += weight * _CHUNK.score(count, chunk.length / self._mean_chunk)
        return scores

    def _term(self, stem: str) -> Term:
        in_chunks, in_names = self._index.counts("in_bodies", stem), self._index.counts("in_names", stem)
        return Term(rarity(len(in_chunks), self._chunk_count), in_chunks, in_names, _by_content(in_chunks))

    def _files(self, counted: list[tuple[float, dict[int, int]]], bm25: Bm25) -> dict[str, float]:
        scores: dict[str, float] = {}
        for weight, counts in counted:
            for content, count in counts.items():
                for file in self._index.files_by_content[content]:
                    gain = weight * bm25.score(count, file.length / self._mean_file)
                    scores[file.path] = scores.get(file.path, 0) + gain
        return scores


def _by_content(in_chunks: dict[int, int]) -> dict[int, int]:
    """Add up counts by chunk into counts by the content that the chunks belong to."""
    totals: dict[int, int] = defaultdict(int)
    for chunk, count in in_chunks.items():
        totals[chunk >> CHUNK_BITS] += count
    return totals
