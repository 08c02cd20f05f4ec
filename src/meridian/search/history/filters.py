"""Narrow a search to some spawns."""

import time
from typing import Annotated, NamedTuple

from meridian import schema
from meridian.errors import UsageError
from meridian.records.spawn import Status
from meridian.schema import Arg
from meridian.store.project import Project
from meridian.text import encode, one_line

Conditions = dict[str, tuple[str, ...]]
"""SQL tests on the table `spawns`, each with the values of its parameters."""

_TIME = "%Y-%m-%dT%H:%M:%SZ"
# A whole name means that model alone, though it may be part of another's.
_MODEL = "(model = ? OR instr(lower(model), lower(?)) AND NOT EXISTS (SELECT 1 FROM spawns WHERE model = ?))"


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
        tests["started >= ?"] = (_moment(filters.since, "--since", "00:00:00"),)
    if filters.until:
        tests["started <= ?"] = (_moment(filters.until, "--until", "23:59:59"),)
    return {test: tuple(encode(value).decode() for value in values) for test, values in tests.items()}


def _moment(text: str, flag: str, time_of_day: str) -> str:
    """Parse a date, a time or an age into the journal's form of a time. A bare date gets `time_of_day`."""
    from datetime import UTC, datetime

    typed = text.strip()
    try:
        if "-" not in typed:
            return time.strftime(_TIME, time.gmtime(time.time() - schema.seconds(typed)))
        moment = datetime.fromisoformat(typed if len(typed) > 10 else f"{typed}T{time_of_day}")
        utc = moment.astimezone(UTC) if moment.tzinfo else moment
        return utc.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    except (ValueError, OverflowError, UsageError):
        raise UsageError(
            f"{flag} cannot be '{one_line(text, 40)}'",
            "Give a date (2026-03-01), a time (2026-03-01T14:00, in UTC unless it has an offset) or an age (12h, 7d).",
        ) from None
