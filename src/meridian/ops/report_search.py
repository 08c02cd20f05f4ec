"""Search the reports of past spawns."""

from typing import Annotated, TypedDict

from meridian.ops._found import best_corrections, listing
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.search.history import filters
from meridian.search.history.filters import UNFILTERED, Filters
from meridian.store.project import Project


class ReportHit(TypedDict):
    spawn_id: str
    snippet: str
    report_path: str


class ReportHits(TypedDict):
    """`corrections` says how each misspelt word of the query was read.

    `may_miss_edits` is true if part of the query matched nothing, in a history too large to check whole for edits.
    """

    results: list[ReportHit]
    corrections: dict[str, list[str]]
    may_miss_edits: bool


def _text(result: ReportHits) -> str:
    lines = [f"{each['spawn_id']}: {each['snippet']}" for each in result["results"]]
    text = listing(lines, result["corrections"], "No report matches.")
    return f"{text}\n(if an old report was just edited by hand, add --fresh)" if result["may_miss_edits"] else text


@operation("report search", text=_text, tool="report_search")
def search(
    project: Project,
    query: Annotated[str, Arg('Any words, and "phrases in quotes"; without any, the newest', positional=True)] = "",
    only: Filters = UNFILTERED,
    spawn_id: Annotated[str | None, Arg("Only this spawn's report", "--spawn")] = None,
    limit: Annotated[int, Arg("How many reports to show", low=1)] = 20,
    semantic: Annotated[bool, Arg("Rank by meaning too, with the embedding model")] = False,
    fresh: Annotated[bool, Arg("First check every report for edits, however large the history")] = False,
) -> ReportHits:
    """Find past reports, best first. Any word may match, and more matches rank higher."""
    from meridian.search.history import finder, reports

    conditions = filters.conditions(project, only)
    if spawn_id:
        conditions["number = ?"] = (str(history.find(project, spawn_id).number),)
    request = finder.Request(query, limit, conditions, fresh)
    find = reports.search_by_meaning if semantic else reports.search
    answer = find(project, request)
    results: list[ReportHit] = [
        {
            "spawn_id": each.spawn_id,
            "snippet": each.snippet,
            "report_path": str(Folder.of(project, each.spawn_id).report),
        }
        for each in answer.found
    ]
    corrections = best_corrections(answer.corrections, (each["snippet"] for each in results))
    return {"results": results, "corrections": corrections, "may_miss_edits": answer.may_miss_edits}
