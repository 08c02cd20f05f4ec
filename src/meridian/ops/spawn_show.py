"""Show spawns."""

from collections.abc import Sequence
from typing import Annotated

from meridian.ops import _spawns
from meridian.ops._operation import operation
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.spawn import reconcile
from meridian.store.project import Project


def _text(result: Json | list[Json]) -> str:
    return "\n\n".join(map(_one, result if isinstance(result, list) else [result]))


def _one(shown: Json) -> str:
    tokens = shown["input_tokens"] is not None and f"{shown['input_tokens']} in, {shown['output_tokens']} out"
    lines = {
        "Spawn": shown["spawn_id"],
        "Status": shown["status"] + ("" if shown["exit_code"] is None else f" (exit {shown['exit_code']})"),
        "Model": f"{shown['model']} ({shown['harness']})",
        "On": shown["on"] and shown["on"] + (f" ({shown['node']})" if shown["node"] else ""),
        "Started": not shown["finished_at"] and shown["started_at"],
        "Duration": _spawns.took(shown["duration_secs"]),
        "Parent": shown["parent_id"],
        "Continues": shown["continues"],
        "Work": shown["work_id"],
        "Desc": shown["desc"],
        **_spawns.findings(shown),
        "Worktree": shown["worktree"],
        "Warnings": "; ".join(shown["warnings"]),
        "Tokens": tokens,
        "Cost": _spawns.money(shown["cost_usd"]),
        "Latest": shown["last_message"],
        "Report": shown["report_path"],
    }
    return "\n\n".join(filter(None, [_spawns.labelled(lines), shown["report_body"]]))


@operation("spawn show", text=_text, tool="spawn_show")
def show(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn, or @latest, @last-failed or @last-completed", positional=True)],
    more: Annotated[Sequence[str], Arg("Further spawns", positional=True, local=True)] = (),
    include_report_body: Annotated[bool, Arg("Include the report; --no-report leaves it out", "--no-report")] = True,
) -> Json | list[Json]:
    """Show a spawn's status, cost, changes and report."""
    shown = [
        _spawns.detail(project, reconcile.find(project, each), with_report=include_report_body)
        for each in (spawn_id, *more)
    ]
    return shown if more else shown[0]
