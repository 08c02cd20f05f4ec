"""Answer a query from an index that is as fresh as a search has time to make it."""

from typing import NamedTuple

from meridian.search.fulltext import spelling
from meridian.search.fulltext.ranking import rank
from meridian.search.history.filters import Conditions
from meridian.search.history.spawn_index import SpawnIndex


class Request(NamedTuple):
    """A search of past spawns."""

    query: str
    """An empty one asks for the newest."""
    limit: int
    conditions: Conditions
    fresh: bool = False
    """Check every document first, however many there are."""


class Answer(NamedTuple):
    """The numbers of the best spawns, how the query was read, and whether every document was checked for edits."""

    hits: list[int]
    reading: spelling.Reading
    checked_all: bool


def find(index: SpawnIndex, request: Request, recent: int) -> Answer:
    """Answer a request.

    It checks for edits in the documents of running spawns, of the `recent` newest that pass the filters, and of each
    hit.
    """
    newest = index.select(request.conditions, -1 if request.fresh else recent + 1)
    index.check([*newest, *index.active()])
    allowed = set(index.select(request.conditions)) if request.conditions else None
    while True:
        reading = spelling.read(index, request.query)
        if request.query.strip():
            hits = [hit.number for hit in rank(index, reading.terms, request.limit, allowed)]
        else:
            hits = index.newest(request.conditions, request.limit)
        if not index.check(hits):
            return Answer(hits, reading, request.fresh or len(newest) <= recent)
