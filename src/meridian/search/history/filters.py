"""Narrow a search to some spawns."""

from typing import Annotated, NamedTuple

from meridian.records import moments
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import encode

Conditions = dict[str, tuple[str, ...]]
"""SQL tests on the table `spawns`, each with the values of its parameters."""

# A whole name means that model alone, though it may be part of another's. `names` jumps from each model to
# the next in their index, where DISTINCT would read every spawn.
_MODEL = """model IN (
    WITH RECURSIVE names (name) AS (
        SELECT min(model) FROM spawns
        UNION ALL SELECT (SELECT min(model) FROM spawns WHERE model > name) FROM names WHERE name IS NOT NULL
    )
    SELECT name FROM names
    WHERE name = ? OR instr(lower(name), lower(?)) AND NOT EXISTS (SELECT 1 FROM spawns WHERE model = ?)
)"""


class Filters(NamedTuple):
    agent: Annotated[str | None, Arg("Only spawns of this profile", "-a --agent")] = None
    model: Annotated[str | None, Arg("Only spawns on this model; part of its name will do", "-m --model")] = None
    status: Annotated[Status | None, Arg("Only spawns with this status")] = None
    work: Annotated[str | None, Arg("Only spawns of this work item")] = None
    since: Annotated[str | None, Arg("Only spawns started since a date (2026-03-01, in UTC) or an age (7d)")] = None
    until: Annotated[str | None, Arg("Only spawns started up to the end of a date, or up to an age")] = None


UNFILTERED = Filters()


def conditions(project: Project, filters: Filters) -> Conditions:
    """Turn filters into SQL tests."""
    tests: Conditions = {}
    if filters.agent:
        tests["agent = ?"] = (filters.agent,)
    if filters.model:
        from meridian.catalog import models

        tests[_MODEL] = (models.aliases(project).get(filters.model, filters.model), filters.model, filters.model)
    if filters.status:
        tests["status = ?"] = (filters.status,)
    if filters.work:
        from meridian import work

        tests["work IN (?, ?)"] = (filters.work, work.slug(filters.work))
    if filters.since:
        tests["started >= ?"] = (moments.parse(filters.since, "--since"),)
    if filters.until:
        tests["started <= ?"] = (moments.parse(filters.until, "--until", "23:59:59"),)
    return {test: tuple(encode(value).decode() for value in values) for test, values in tests.items()}
