"""Search the reports of all spawns. docs/reference/searching.md says when an edited one is found."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meridian import secrets
from meridian.records.folder import Folder
from meridian.search.fulltext import index, snippets
from meridian.search.fulltext.query import Term
from meridian.search.history import finder, spawn_index, sweep
from meridian.search.history.spawn_index import SpawnIndex
from meridian.store.cache import Cache, Database
from meridian.store.project import Project

# In a history of up to this many spawns, each search checks every report for edits. That about doubles its time.
_QUICKLY_CHECKED = 25_000
_NEWEST_CHECKED = 1000


class Found(NamedTuple):
    """A spawn whose report matches, and the passage that shows why."""

    spawn_id: str
    snippet: str


class Results(NamedTuple):
    """The best reports, and the typos that were corrected on the way."""

    found: list[Found]
    corrections: dict[str, list[str]]
    may_miss_edits: bool
    """True if part of the query matched nothing, and old reports were not checked for edits."""


def search(project: Project, request: finder.Request) -> Results:
    answer = cache(project).use(lambda database: find(open_index(project, database), project, request))
    return _results(project, answer.hits, answer)


def search_by_meaning(project: Project, request: finder.Request) -> Results:
    """Rank the best keyword hits and the newest reports together, as notes are ranked."""
    from meridian.search import embedding
    from meridian.search.memory import relevance

    if not request.query.strip() or not (embedder := embedding.load(project)):
        return search(project, request)

    def candidates(database: Database) -> tuple[finder.Answer, list[int]]:
        reports = open_index(project, database)
        answer = find(reports, project, request._replace(limit=max(request.limit, relevance.BY_KEYWORD)))
        return answer, reports.newest(request.conditions, relevance.BY_MEANING)

    answer, newest = cache(project).use(candidates)
    numbers = sorted({*answer.hits, *newest})
    ranked = relevance.rank(request.query, list(source(project).texts(numbers)), embedder)
    best = [numbers[each.position] for each in ranked[: request.limit]]
    return _results(project, best, answer)


def _results(project: Project, numbers: Sequence[int], answer: finder.Answer) -> Results:
    return Results(describe(project, numbers, answer.terms), answer.corrections, answer.may_miss_edits)


def cache(project: Project) -> Cache:
    return spawn_index.cache(project, "reports")


def open_index(project: Project, database: Database) -> SpawnIndex:
    reports = SpawnIndex(database, project, source(project))
    reports.catch_up("Indexing reports")
    return reports


def find(reports: SpawnIndex, project: Project, request: finder.Request) -> finder.Answer:
    """Search the reports. In a large history, a sweep checks the old ones for edits after the search has answered."""
    can_leave_to_sweep = reports.database.kept and reports.has_more_than(_QUICKLY_CHECKED)
    answer = finder.find(reports, request._replace(fresh=request.fresh or not can_leave_to_sweep), _NEWEST_CHECKED)
    if answer.wants_a_sweep:
        sweep.start_if_due(project)
    return answer


def describe(project: Project, numbers: Sequence[int], terms: Sequence[Term]) -> list[Found]:
    """Each spawn's id, with the passage of its report that matches best."""
    best = snippets.best(([text] for text in source(project).texts(numbers)), terms)
    return [Found(f"p{number}", snippet.text) for number, snippet in zip(numbers, best, strict=True)]


def source(project: Project) -> index.Source:
    """The reports, masked, as documents for an index."""

    def stamps(numbers: Sequence[int]) -> list[int]:
        return index.file_stamps(project.state / "spawns", [f"p{number}/report.md" for number in numbers])

    def texts(numbers: Sequence[int]) -> Iterator[str]:
        known = secrets.known()
        for number in numbers:
            try:
                yield secrets.mask(Folder.of(project, f"p{number}").read_report() or "", known)
            except PermissionError:
                yield ""

    return index.Source(stamps, texts)
