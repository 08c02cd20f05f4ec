"""Run a plan of tasks side by side, and merge their work on one branch."""

import json
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict

from meridian.errors import MeridianError, UsageError
from meridian.mission.summary import MissionStatus, MissionSummary
from meridian.ops._operation import operation
from meridian.records.spawn import Spawn
from meridian.schema import Arg, Duration
from meridian.shapes import as_text
from meridian.spawn.running import relay
from meridian.store.project import Project
from meridian.text import one_line, printable, table

if TYPE_CHECKING:
    from meridian.mission.record import Mission

MissionId = Annotated[str, Arg("A mission, such as m1, or @latest", positional=True)]
_LONGEST_NOTE = 2000


class MissionOutcome(MissionSummary):
    """A mission that was waited for, with its closing report."""

    timed_out: bool
    report: str


class MissionRow(TypedDict):
    """A mission in a list. `merged` and `total` count its tasks."""

    mission_id: str
    status: MissionStatus
    failure_reason: str | None
    branch: str
    goal: str
    merged: int
    total: int


class MissionList(TypedDict):
    missions: list[MissionRow]
    truncated: bool


class ResumedMission(TypedDict):
    mission_id: str
    status: MissionStatus
    branch: str
    warning: NotRequired[str]


class CancelledMission(TypedDict):
    """The status is `cancelled`, unless the mission had ended already."""

    mission_id: str
    status: Literal[MissionStatus, "cancelled"]
    branch: str


class NotedMission(TypedDict):
    mission_id: str


class MissionNote(TypedDict):
    task: str | None
    text: str
    at: str | None


class MissionNotes(TypedDict):
    """`text` has the notes as a task's prompt shows them."""

    mission_id: str
    notes: list[MissionNote]
    text: str


def _summary(mission: "Mission") -> MissionSummary:
    from meridian.mission import report, state

    return report.summary(state.read(mission))


def _graph(shown: MissionSummary) -> str:
    from meridian.mission import report

    return report.graph(shown)


@operation("mission show", text=_graph, tool="mission_show")
def show(project: Project, mission_id: MissionId) -> MissionSummary:
    """Draw a mission's tasks as a graph, with the status of each."""
    from meridian.mission import record

    return _summary(record.find(project, mission_id))


def _wait_exit_code(result: MissionOutcome) -> int:
    from meridian.ops.spawn_wait import TIMED_OUT

    if result["timed_out"]:
        return TIMED_OUT
    return 0 if result["status"] == "succeeded" else 1


@operation("mission wait", text=lambda result: result["report"], tool="mission_wait", exit_code=_wait_exit_code)
def wait(
    project: Project,
    mission_id: MissionId,
    timeout: Annotated[Duration | None, Arg("Give up waiting after this; the mission goes on. 30m by default")] = None,
) -> MissionOutcome:
    """Wait for a mission to end, and print what merged, what did not and why, and the cost.

    Exits with 1 unless every task was merged, and with 124 if the time ran out first. A terminal shows the graph.
    """
    from meridian.mission import control, record, report
    from meridian.ops import spawn_collect, spawn_wait

    mission = record.find(project, mission_id)
    callers_mission, _ = record.caller(project)
    if callers_mission == mission.id:
        raise MeridianError(f"this is a task of {mission.id}, so it would wait for ever", "Finish your own task.")
    limit = spawn_wait.time_limit(project, timeout)
    with _live_graph(mission) as tick:
        control.wait(mission, limit, tick)
    spawn_collect.collect(
        project, [each.id for each in mission.spawns() if each.kind == "mission" and not each.collected]
    )
    shown = _summary(mission)
    timed_out = shown["status"] == "running"
    again = f"Timed out. {report.headline(shown)}. Wait again with `meridian mission wait {mission.id}`."
    return {**shown, "timed_out": timed_out, "report": again if timed_out else report.text(shown)}


@contextmanager
def _live_graph(mission: "Mission") -> Generator[Callable[[list[Spawn]], None] | None, None, None]:
    """Gives a function that redraws the graph, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    with Live(console=Console(stderr=True), transient=True, auto_refresh=False) as live:
        yield lambda _: live.update(Text(printable(_graph(_summary(mission)))), refresh=True)


def _list_text(result: MissionList) -> str:
    if not result["missions"]:
        return "No missions yet."
    rows = table(
        (each["mission_id"], each["status"], f"{each['merged']}/{each['total']} merged", one_line(each["goal"], 80))
        for each in result["missions"]
    )
    return f"{rows}\n(more: raise --limit)" if result["truncated"] else rows


@operation("mission list", text=_list_text)
def list_(project: Project, limit: Annotated[int, Arg("At most this many", low=1)] = 20) -> MissionList:
    """List missions, newest first."""
    from meridian.mission import record, state

    missions = record.every(project)
    rows: list[MissionRow] = [
        {
            "mission_id": each.mission.id,
            "status": each.status,
            "failure_reason": each.failure_reason,
            "branch": each.mission.branch,
            "goal": each.goal,
            "merged": sum(task.status == "succeeded" for task in each.tasks),
            "total": len(each.tasks),
        }
        for each in map(state.read, missions[:limit])
    ]
    return {"missions": rows, "truncated": len(missions) > limit}


@operation("mission resume", text=json.dumps, tool="mission_resume", relayed=True)
def resume(
    project: Project,
    mission_id: MissionId,
    max_cost: Annotated[float | None, Arg("A new budget in USD, including what is spent", low=0.000001)] = None,
    max_tokens: Annotated[int | None, Arg("A new budget in tokens, including what is spent", low=1)] = None,
    wait_quota: Annotated[Duration | None, Arg("From now on, let each task wait up to this long for a quota")] = None,
) -> ResumedMission:
    """Go on with a mission that was killed, was cancelled or has failed. No merged task runs again."""
    given = {"max_cost": max_cost, "max_tokens": max_tokens, "wait_quota": wait_quota}
    flags = {key: value for key, value in given.items() if value is not None}
    if relay.needed():
        return relay.ask(project, "mission resume", {"mission_id": mission_id, **flags})
    from meridian.mission import control, editing, record

    mission = record.find(project, mission_id)
    difference = editing.file_difference(mission)
    result: ResumedMission = {
        "mission_id": mission.id,
        "status": control.resume(mission, flags),
        "branch": mission.branch,
    }
    if difference:
        result["warning"] = difference
    return result


def _cancel_text(result: CancelledMission) -> str:
    if result["status"] == "cancelled":
        return f"{result['mission_id']} cancelled"
    return f"{result['mission_id']} had already {result['status']}"


@operation("mission cancel", text=_cancel_text, tool="mission_cancel", relayed=True)
def cancel(project: Project, mission_id: MissionId) -> CancelledMission:
    """Stop a mission and its tasks. What is merged stays on its branch."""
    if relay.needed():
        return relay.ask(project, "mission cancel", {"mission_id": mission_id})
    from meridian.mission import control, record, state

    mission = record.find(project, mission_id)
    control.cancel(mission)
    ended = state.read(mission)
    status = "cancelled" if ended.failure_reason == "cancelled" else ended.status
    return {"mission_id": mission.id, "status": status, "branch": mission.branch}


@operation("mission note", text=lambda result: f"Noted for {result['mission_id']}.", relayed=True)
def note(
    project: Project,
    text: Annotated[str, Arg("What the other tasks should know; - reads stdin", positional=True, stdin=True)],
    mission_id: Annotated[
        str | None, Arg("The mission; by default the one that the caller is a task of", "--mission")
    ] = None,
) -> NotedMission:
    """Leave a note for a mission's tasks. Those that start later find it in their prompt."""
    if not 0 < len(text.strip()) <= _LONGEST_NOTE:
        raise UsageError(f"a note must have from 1 to {_LONGEST_NOTE} characters", "Put the details in your report.")
    if relay.needed():
        return relay.ask(project, "mission note", {"text": text, "mission_id": mission_id})
    from meridian.mission import record

    mission = record.find(project, mission_id)
    callers_mission, task = record.caller(project)
    mission.log("note", task=task if callers_mission == mission.id else None, text=text.strip())
    return {"mission_id": mission.id}


@operation("mission notes", text=lambda result: result["text"] or "No notes yet.")
def notes(
    project: Project,
    mission_id: Annotated[
        str | None, Arg("The mission; by default the one that the caller is a task of", positional=True)
    ] = None,
) -> MissionNotes:
    """Show the notes that a mission's tasks have left."""
    from meridian.mission import prompts, record

    mission = record.find(project, mission_id)
    found: list[MissionNote] = [
        {
            "task": as_text(each.get("task")) or None,
            "text": as_text(each.get("text")),
            "at": as_text(each.get("at")) or None,
        }
        for each in mission.events("note")
    ]
    return {"mission_id": mission.id, "notes": found, "text": prompts.notes(mission)}
