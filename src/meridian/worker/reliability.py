"""A log of every tool call, and the success rates in it."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import Json, as_text, parse_object
from meridian.store import files, journal
from meridian.store.project import Project
from meridian.worker.transcript import prepare_sessions_folder, sessions_folder

_RECENT_BYTES = 512_000


class LoggedCall(NamedTuple):
    """One line of the log."""

    tool: str
    task_class: str
    model: str
    success: bool
    latency_ms: int
    retries: int
    """How many calls of this tool failed just before it."""
    in_scope: bool | None
    """Whether it kept to the task's files; None if the call or the task names none."""
    context_tokens: int


def log_path(project: Project) -> Path:
    return sessions_folder(project) / "tool-calls.jsonl"


def log(project: Project, call: LoggedCall) -> None:
    journal.Journal(log_path(project)).append({"event": "tool_call", "at": journal.now(), **call._asdict()})


def copy_log(project: Project, scratch: Project) -> None:
    """Add the log of a scratch project to this one's."""
    for event in journal.Journal(log_path(scratch)).events():
        prepare_sessions_folder(project)
        journal.Journal(log_path(project)).append(event)


def by_model_and_tool(calls: Iterable[Json]) -> dict[tuple[str, str], list[Json]]:
    """Group logged calls by their model and tool."""
    groups: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for call in filter(None, calls):
        groups[as_text(call.get("model")), as_text(call.get("tool"))].append(call)
    return groups


def success_rates(project: Project, model: str) -> dict[str, float]:
    """The share of a model's recent calls that succeeded, by tool.

    Each tool starts from three successes, so that one early failure does not rule it out.
    """
    recent = map(parse_object, files.read_tail(log_path(project), _RECENT_BYTES).splitlines())
    rates: dict[str, float] = {}
    for (called_by, tool), calls in by_model_and_tool(recent).items():
        if called_by == model:
            successes = sum(call.get("success") is True for call in calls)
            rates[tool] = (successes + 3) / (len(calls) + 3)
    return rates
