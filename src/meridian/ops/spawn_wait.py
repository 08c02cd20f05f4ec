"""Wait for spawns, and give their outcomes."""

import sys
from collections.abc import Sequence
from typing import Annotated, TypedDict

from meridian.errors import MeridianError
from meridian.ops import _proof, _rows, _spawns
from meridian.ops._operation import operation
from meridian.ops._spawns import SpawnDetail
from meridian.records import history
from meridian.records.spawn import Spawn, Status
from meridian.schema import Arg, Duration, seconds
from meridian.spawn.running import waiting
from meridian.store.project import Project
from meridian.text import money

TIMED_OUT = 124


class SpawnOutcome(SpawnDetail):
    """A spawn that was waited for, with its report."""

    report: str | None


class WaitResult(TypedDict):
    """The spawns that were waited for. If there is just one, its id, status and exit code are repeated at the top."""

    spawns: list[SpawnOutcome]
    total_runs: int
    succeeded_runs: int
    failed_runs: int
    cancelled_runs: int
    any_failed: bool
    timed_out: bool
    pending: list[str]
    spawn_id: str | None
    status: Status | None
    exit_code: int | None


def _text(result: WaitResult) -> str:
    parts = [_outcome_text(each) for each in result["spawns"] if each["spawn_id"] not in result["pending"]]
    asleep = (each for each in result["spawns"] if each["resumes_at"])
    parts += (f"{each['spawn_id']} waits for a quota until {each['resumes_at']}." for each in asleep)
    if pending := " ".join(result["pending"]):
        advice = f"Still running: {pending}. Wait again with `meridian spawn wait {pending}`."
        parts.append(f"Timed out. {advice}" if result["timed_out"] else advice)
    return "\n\n".join(parts) or "Nothing to wait for: every spawn of yours has been collected."


def _outcome_text(shown: SpawnOutcome) -> str:
    cost = money(shown["cost_usd"], shown["unpriced"])
    if shown["unpriced"]:
        cost = f"cost {cost}"
    measures = [shown["model"], _rows.took(shown["duration_secs"]), cost]
    text = f"{shown['spawn_id']} {_rows.status_word(shown)} ({', '.join(each for each in measures if each)})"
    if shown["proof"]:
        text += f": {_proof.headline(shown['proof'])}"
    if findings := _spawns.labelled(_spawns.findings(shown)):
        text += f"\n{findings}"
    if shown["report"]:
        text += f"\n\n{shown['report']}"
    elif shown["status"] == "succeeded":
        text += "\n\n(no report)"
    return text


def _exit_code(result: WaitResult) -> int:
    return TIMED_OUT if result["timed_out"] else int(result["any_failed"])


@operation("spawn wait", text=_text, tool="spawn_wait", exit_code=_exit_code)
def wait(
    project: Project,
    spawn_ids: Annotated[
        Sequence[str], Arg("The spawns; by default yours whose outcome you have not had yet", positional=True)
    ] = (),
    spawn_id: Annotated[str | None, Arg("One spawn", "-")] = None,
    any_one: Annotated[bool, Arg("Return when the first one ends", "--any")] = False,
    timeout: Annotated[Duration | None, Arg("Give up waiting after this; the spawns go on. 30m by default")] = None,
    poll_interval_secs: Annotated[float | None, Arg("Accepted for old clients: waiting does not poll", "-")] = None,
    include_report_body: Annotated[bool, Arg("Add each whole report to the JSON", "--report")] = False,
    verbose: Annotated[bool, Arg("Print their transcripts to stderr meanwhile")] = False,
    quiet: Annotated[bool, Arg("Show no progress")] = False,
) -> WaitResult:
    """Wait for spawns to end, and print each one's outcome and report.

    Exits with 1 if any failed or was cancelled, and with 124 if the time ran out first.
    """
    spawns = chosen(project, spawn_ids, spawn_id)
    if not all(spawn.done for spawn in spawns):
        spawns = _wait(project, spawns, timeout, any_one=any_one, verbose=verbose, quiet=quiet)
    ended = [spawn for spawn in spawns if spawn.done]
    pending = [spawn.id for spawn in spawns if not spawn.done]
    first_has_ended = any_one and bool(ended)
    shown = [_outcome(project, spawn, include_report_body) for spawn in (ended if first_has_ended else spawns)]
    if uncollected := [spawn.id for spawn in ended if not spawn.collected]:
        from meridian.ops.spawn_collect import collect

        collect(project, uncollected)
    statuses = [spawn.status for spawn in ended]
    only = shown[0] if len(shown) == 1 else None
    return {
        "spawns": shown,
        "total_runs": len(shown),
        "succeeded_runs": statuses.count("succeeded"),
        "failed_runs": statuses.count("failed"),
        "cancelled_runs": statuses.count("cancelled"),
        "any_failed": any(status != "succeeded" for status in statuses),
        "timed_out": bool(pending) and not first_has_ended,
        "pending": pending,
        "spawn_id": only["spawn_id"] if only else None,
        "status": only["status"] if only else None,
        "exit_code": only["exit_code"] if only else None,
    }


def chosen(project: Project, spawn_ids: Sequence[str], spawn_id: str | None) -> list[Spawn]:
    """The spawns named, each once. If none is named, the caller's own that it has not collected."""
    names = [*spawn_ids, spawn_id] if spawn_id else spawn_ids
    if not names:
        return waiting.uncollected(project)
    by_id = history.get_many(project, names)
    # `find` reads names such as @latest, and explains one that is wrong.
    found = [by_id.get(name) or history.find(project, name) for name in names]
    return list({spawn.id: spawn for spawn in found}.values())


def time_limit(project: Project, timeout: Duration | None) -> float:
    """How many seconds to wait: `timeout`, or else the configured limit."""
    if timeout is not None:
        return seconds(timeout)
    from meridian.config import settings
    from meridian.config.sections import timeouts

    return seconds(settings.read(project, timeouts.Settings).wait_minutes)


def _wait(
    project: Project, spawns: list[Spawn], timeout: Duration | None, *, any_one: bool, verbose: bool, quiet: bool
) -> list[Spawn]:
    caller = waiting.caller()
    if any(spawn.id == caller for spawn in spawns):
        raise MeridianError(f"{caller} is this very spawn, so it would wait for ever", "Wait for your children's ids.")
    limit = time_limit(project, timeout)
    shows_progress = verbose or (not quiet and sys.stderr.isatty())
    if not shows_progress:
        return waiting.wait(project, spawns, limit, any_one=any_one)
    from meridian.ops import _foreground

    with _foreground.watching(project, "verbose" if verbose else "normal") as tick:
        spawns = waiting.wait(project, spawns, limit, any_one=any_one, tick=tick)
        if tick:
            tick(spawns)
    return spawns


def _outcome(project: Project, spawn: Spawn, include_report_body: bool) -> SpawnOutcome:
    shown = _spawns.detail(project, spawn)
    report = shown["report_body"]
    if report and len(report) > _spawns.LONGEST_REPORT:
        rest = len(report) - _spawns.LONGEST_REPORT
        report = f"{report[: _spawns.LONGEST_REPORT]}\n[{rest} more characters in {shown['report_path']}]"
    return {**shown, "report": report, "report_body": shown["report_body"] if include_report_body else None}
