"""Wait for spawns, and give their outcomes."""

import sys
from collections.abc import Sequence
from typing import Annotated

from meridian.errors import MeridianError
from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.ops.spawn_collect import collect
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.schema import Arg, Duration, seconds
from meridian.shapes import Json
from meridian.spawn import waiting
from meridian.store.project import Project

TIMED_OUT = 124


def _text(result: Json) -> str:
    ended = [_outcome(each) for each in result["spawns"] if each["spawn_id"] not in result["pending"]]
    if pending := " ".join(result["pending"]):
        still = f"Still running: {pending}."
        ended.append(f"{'Timed out. ' * result['timed_out']}{still} Wait again with `meridian spawn wait {pending}`.")
    return "\n\n".join(ended) or "Nothing to wait for: every spawn of yours has been collected."


def _outcome(shown: Json) -> str:
    measures = ", ".join(
        filter(None, [shown["model"], _spawns.took(shown["duration_secs"]), _spawns.money(shown["cost_usd"])])
    )
    report = shown["report"] or ("(no report)" if shown["status"] == "succeeded" else "")
    lines = [f"{shown['spawn_id']} {shown['status']} ({measures})", _spawns.labelled(_spawns.findings(shown))]
    return "\n".join(filter(None, lines)) + (f"\n\n{report}" if report else "")


def _exit_code(result: Json) -> int:
    return TIMED_OUT if result["timed_out"] else int(result["any_failed"])


@operation("spawn wait", text=_text, tool="spawn_wait", exit_code=_exit_code)
def wait(
    project: Project,
    spawn_ids: Annotated[Sequence[str], Arg("Spawns; else your own that you have not collected", positional=True)] = (),
    spawn_id: Annotated[str | None, Arg("One spawn", "-")] = None,
    any_one: Annotated[bool, Arg("Return when the first one ends", "--any")] = False,
    timeout: Annotated[Duration | None, Arg("Give up waiting after this; the spawns go on. 30m by default")] = None,
    poll_interval_secs: Annotated[float | None, Arg("Accepted for old clients: waiting does not poll", "-")] = None,
    include_report_body: Annotated[bool, Arg("Add each whole report to the JSON", "--report")] = False,
    verbose: Annotated[bool, Arg("Print their transcripts to stderr meanwhile")] = False,
    quiet: Annotated[bool, Arg("Show no progress")] = False,
) -> Json:
    """Wait for spawns to end, and print each one's outcome and report.

    Exits with 1 if any failed or was cancelled, and with 124 if the time ran out first.
    """
    named = [*spawn_ids, *filter(None, [spawn_id])]
    known = history.get_many(project, named)
    spawns = list({(each := known.get(name) or history.find(project, name)).id: each for name in named}.values())
    spawns = spawns if named else waiting.uncollected(project)
    if not all(spawn.done for spawn in spawns):
        spawns = _await(project, spawns, timeout, any_one, "verbose" if verbose else "quiet" if quiet else "normal")
    ended = [spawn for spawn in spawns if spawn.done]
    shown = [
        _with_report(_spawns.detail(project, spawn), include_report_body)
        for spawn in (ended if any_one and ended else spawns)
    ]
    collect(project, [spawn.id for spawn in ended if not spawn.collected])
    counts = {status: sum(spawn.status == status for spawn in ended) for status in ("succeeded", "failed", "cancelled")}
    only = shown[0] if len(shown) == 1 else {}
    return {
        "spawns": shown,
        "total_runs": len(shown),
        **{f"{status}_runs": count for status, count in counts.items()},
        "any_failed": counts["succeeded"] < len(ended),
        "timed_out": len(ended) < len(spawns) and not (any_one and bool(ended)),
        "pending": [spawn.id for spawn in spawns if not spawn.done],
        **{key: only.get(key) for key in ("spawn_id", "status", "exit_code")},
    }


def _await(project: Project, spawns: list[Spawn], timeout: Duration | None, any_one: bool, level: str) -> list[Spawn]:
    if (own := waiting.caller()) and any(spawn.id == own for spawn in spawns):
        raise MeridianError(f"{own} is this very spawn, so it would wait for ever", "Wait for your children's ids.")
    if timeout is None:
        from meridian.config import settings
        from meridian.config.sections import timeouts

        timeout = settings.read(project, timeouts.Settings).wait_minutes
    if level == "quiet" or (level == "normal" and not sys.stderr.isatty()):
        return waiting.wait(project, spawns, seconds(timeout), any_one=any_one)
    from meridian.ops import _foreground

    with _foreground.watching(project, level) as tick:
        spawns = waiting.wait(project, spawns, seconds(timeout), any_one=any_one, tick=tick)
        if tick:
            tick(spawns)
    return spawns


def _with_report(shown: Json, whole: bool) -> Json:
    report = shown["report_body"]
    if report and len(report) > _spawns.LONGEST_REPORT:
        rest = len(report) - _spawns.LONGEST_REPORT
        report = f"{report[: _spawns.LONGEST_REPORT]}\n[{rest} more characters in {shown['report_path']}]"
    return shown | {"report": report, "report_body": shown["report_body"] if whole else None}
