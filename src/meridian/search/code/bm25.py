"""BM25 for a whole file, for the names that it defines, and for each of its chunks."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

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
    """One stem of a query: its weight and, by content, the chunk of each of its occurrences in text and in names."""

    weight: float
    in_contents: dict[int, list[int]]
    in_names: dict[int, list[int]]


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
        return self._files([(term.weight, term.in_names) for term in self.terms.values()], _NAMES)

    def chunks(self, file: File) -> dict[Chunk, float]:
        """The score of each chunk of a file. A word in a name that the chunk defines counts twice."""
        chunks = {chunk.id: chunk for chunk in self._index.chunks(file)}
        scores = dict.fromkeys(chunks.values(), 0.0)
        for weight, in_contents, in_names in self.terms.values():
            if file.content in in_contents:
                in_name = Counter(in_names.get(file.content, ()))
                for number, in_text in Counter(in_contents[file.content]).items():
                    chunk, count = chunks[number], in_text + in_name.get(number, 0)
                    scores[chunk] += weight * _CHUNK.score(count, chunk.length / self._mean_chunk)
        return scores

    def _term(self, stem: str) -> Term:
        in_contents = self._index.occurrences("in_bodies", stem)
        holding = sum(len(set(chunks)) for chunks in in_contents.values())
        return Term(rarity(holding, self._chunk_count), in_contents, self._index.occurrences("in_names", stem))

    def _files(self, found: list[tuple[float, dict[int, list[int]]]], bm25: Bm25) -> dict[str, float]:
        scores: dict[str, float] = {}
        for weight, by_content in found:
            for content, occurrences in by_content.items():
                for file in self._index.files_by_content[content]:
                    gain = weight * bm25.score(len(occurrences), file.length / self._mean_file)
                    scores[file.path] = scores.get(file.path, 0) + gain
        return scores
