"""Answer a query from an index, and never from a document that has changed since."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.search.fulltext import spelling
from meridian.search.fulltext.ranking import rank
from meridian.search.history.filters import Conditions
from meridian.search.history.spawn_index import SpawnIndex


class Request(NamedTuple):
    query: str
    """An empty one asks for the newest."""
    limit: int
    conditions: Conditions


class Answer(NamedTuple):
    hits: list[int]
    reading: spelling.Reading


def find(index: SpawnIndex, request: Request, suspects: Sequence[int]) -> Answer:
    """Checks the documents of the suspects, of running spawns and of each hit."""
    index.check([*suspects, *index.active()])
    allowed = set(index.select(request.conditions)) if request.conditions else None
    while True:
        reading = spelling.read(index, request.query)
        if request.query.strip():
            hits = [hit.number for hit in rank(index, reading.terms, request.limit, allowed)]
        else:
            hits = index.newest(request.conditions, request.limit)
        if not index.check(hits):
            return Answer(hits, reading)
