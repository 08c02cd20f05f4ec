"""Answer a query from an index that is as fresh as a search has time to make it."""

from itertools import islice
from typing import NamedTuple

from meridian.search.fulltext import spelling
from meridian.search.fulltext.query import Term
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
    """The numbers of the best spawns, and how they were found."""

    hits: list[int]
    terms: list[Term]
    """The terms that counted."""
    corrections: dict[str, list[str]]
    may_miss_edits: bool
    """True if part of the query matched nothing, and some documents were not checked for edits."""
    wants_a_sweep: bool
    """True if the query has terms, and some documents were not checked for edits."""


def find(index: SpawnIndex, request: Request, recent: int) -> Answer:
    """Answer a request.

    It checks for edits in the documents of running spawns, of the `recent` newest that pass the filters, and of each
    hit.
    """
    allowed = index.passing(request.conditions) if request.conditions else None
    if allowed is None:
        newest = index.numbers(-1 if request.fresh else recent + 1)
    else:
        newest = list(islice(allowed.highest_first(), None if request.fresh else recent + 1))
    if not newest:
        return Answer([], [], {}, may_miss_edits=False, wants_a_sweep=False)
    index.check([*newest, *index.active()])
    checked_all = request.fresh or len(newest) <= recent
    while True:
        reading = spelling.read(index, request.query)
        ranking = rank(index, reading.terms, request.limit, allowed)
        if request.query.strip():
            hits = [hit.number for hit in ranking.hits]
        else:
            hits = index.newest(request.conditions, request.limit)
        if not index.check(hits):
            lacks_something = not hits or not reading.complete or ranking.lacks_a_phrase
            wants_a_sweep = bool(reading.terms) and not checked_all
            return Answer(hits, ranking.terms, reading.corrections, wants_a_sweep and lacks_something, wants_a_sweep)
