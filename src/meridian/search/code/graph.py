"""Tier 3: pass some of the best hits' score along calls, imports, inheritance and containment."""

from collections.abc import Iterator

from meridian.search.code import paths, uses
from meridian.search.code.index import Chunk, File, Index
from meridian.search.code.keywords import Candidate, ordered, path_weight, unmatched
from meridian.search.code.query import Query
from meridian.text import is_under

# Each of this many best files is a seed, and passes this share of its score on to its neighbours.
_SEEDS = 3
_SHARE = 0.1
# A seed's first few neighbours get at least this share of its score, even if they share no word with the query.
_CLOSE_NEIGHBOURS = 3
_CLOSE_NEIGHBOUR_SHARE = 0.45
# Edges are found by name. A name with more definitions than this, such as `get`, says nothing of which one is meant.
_MOST_DEFINITIONS = 3
_MAX_USERS = 30

Place = tuple[str, int]
"""A path and a line."""


def expand(index: Index, query: Query, ranked: list[Candidate], under: str) -> list[Candidate]:
    """Rank the files again, with the neighbours of the best ones raised or added."""
    found = {each.file.path: each for each in ranked}
    for seed in ranked[:_SEEDS]:
        reached: dict[str, int] = {}
        for path, line in _neighbours(index, seed.file, seed.passages[0][0]):
            if path != seed.file.path and is_under(path, under):
                reached.setdefault(path, line)
        for place, (path, line) in enumerate(reached.items()):
            neighbour = found.get(path) or unmatched(index, index.files[path], line)
            passed = seed.score * path_weight(path, query)
            floor = _CLOSE_NEIGHBOUR_SHARE * passed if place < _CLOSE_NEIGHBOURS else 0
            found[path] = neighbour._replace(score=max(floor, neighbour.score + _SHARE * passed / len(reached)))
    return ordered(list(found.values()))


def _neighbours(index: Index, file: File, chunk: Chunk) -> Iterator[Place]:
    """What the chunk uses, then the type that holds it, then what uses it."""
    inside = range(chunk.start_line, chunk.end_line + 1)
    around = [each for each in index.definitions(file) if each.start_line <= chunk.end_line <= each.end_line]
    # A method also depends on what its class inherits.
    headers = {each.start_line for each in around}
    for name, kind, line in uses.in_files(index, [file])[file.path]:
        if line in inside or (kind == "inherit" and line in headers):
            places = _defined_at(index, name)
            if not places and kind == "import":
                places = _modules(index, name)
            yield from places
    # In Go, Rust and C++, the type that holds a method may be defined in another file.
    for owner in (each.parent for each in around if each.parent):
        yield from _defined_at(index, owner)
    name = chunk.symbol.rpartition(".")[2]
    if name and _defined_at(index, name):
        for path, found in uses.in_files(index, uses.mentioning(index, name)[:_MAX_USERS]).items():
            yield from ((path, line) for used, _, line in found if used == name)


def _defined_at(index: Index, name: str) -> list[Place]:
    """Where a name is defined; nowhere if it has too many definitions to tell which is meant."""
    found = {each.path: each.start_line for each in index.named(name) if each.name == name and each.kind != "impl"}
    return list(found.items()) if len(found) <= _MOST_DEFINITIONS else []


def _modules(index: Index, name: str) -> list[Place]:
    """The files that an import of this name could mean."""
    found = [(path, 1) for path in index.files if name in path and paths.subject(path) == name]
    return found if len(found) <= _MOST_DEFINITIONS else []
