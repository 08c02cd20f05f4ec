"""Search the reports of past spawns."""

from typing import Annotated

from meridian.ops._found import answer, listing
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.schema import Arg
from meridian.search.history import filters
from meridian.search.history.filters import UNFILTERED, Filters
from meridian.shapes import Json
from meridian.store.project import Project


def _text(result: Json) -> str:
    lines = (f"{each['spawn_id']}: {each['snippet']}" for each in result["results"])
    return listing(result, lines, "No report matches.")


@operation("report search", text=_text, tool="report_search")
def search(
    project: Project,
    query: Annotated[str, Arg('Any words, and "phrases in quotes"; without any, the newest', positional=True)] = "",
    only: Filters = UNFILTERED,
    spawn_id: Annotated[str | None, Arg("Only this spawn's report", "--spawn")] = None,
    limit: Annotated[int, Arg("How many reports to show", low=1)] = 20,
    semantic: Annotated[bool, Arg("Rank by meaning too, with the embedding model")] = False,
    fresh: Annotated[bool, Arg("First check every report for edits, however large the history")] = False,
) -> Json:
    """Find past reports, best first. Any word may match, and more matches rank higher."""
    from meridian.search.history import finder, reports

    conditions = filters.conditions(project, only)
    if spawn_id:
        conditions["number = ?"] = (str(history.find(project, spawn_id).number),)
    request = finder.Request(query, limit, conditions, fresh)
    found, corrections = (reports.search_by_meaning if semantic else reports.search)(project, request)
    results = [each._asdict() | {"report_path": str(Folder.of(project, each.spawn_id).report)} for each in found]
    return answer(results, corrections)
