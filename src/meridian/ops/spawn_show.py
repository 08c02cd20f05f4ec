"""Show spawns."""

from collections.abc import Sequence
from typing import Annotated

from meridian.ops import _rows, _spawns
from meridian.ops._operation import operation
from meridian.ops._spawns import SpawnDetail
from meridian.schema import Arg
from meridian.spawn.running import reconcile
from meridian.store.project import Project
from meridian.text import money


def _text(result: SpawnDetail | list[SpawnDetail]) -> str:
    spawns = result if isinstance(result, list) else [result]
    return "\n\n".join(_spawn_text(each) for each in spawns)


def _spawn_text(shown: SpawnDetail) -> str:
    exit_code = "" if shown["exit_code"] is None else f" (exit {shown['exit_code']})"
    tokens = None if shown["input_tokens"] is None else f"{shown['input_tokens']} in, {shown['output_tokens']} out"
    lines = {
        "Spawn": shown["spawn_id"],
        "Status": _rows.status_word(shown) + exit_code,
        "Dealt with": shown["dealt_with"],
        "Phase": shown["phase"],
        "Waits for a quota until": shown["resumes_at"],
        "Model": f"{shown['model']} ({shown['harness']})",
        "Confined to": shown["sandbox"] if shown["confined"] else None,
        "On": f"{shown['on']} ({shown['node']})" if shown["on"] and shown["node"] else shown["on"],
        "Started": None if shown["finished_at"] else shown["started_at"],
        "Duration": _rows.took(shown["duration_secs"]),
        "Parent": shown["parent_id"],
        "Continues": shown["continues"],
        "Work": shown["work_id"],
        "Desc": shown["desc"],
        **_spawns.findings(shown),
        "Files": ", ".join(shown.get("written_files", ())),
        "Worktree": shown["worktree"],
        "Tokens": tokens,
        "Cost": money(shown["cost_usd"], shown["unpriced"]),
        "Latest": shown["last_message"],
        "Report": shown["report_path"],
    }
    summary = _spawns.labelled(lines)
    return f"{summary}\n\n{shown['report_body']}" if shown["report_body"] else summary


@operation("spawn show", text=_text, tool="spawn_show")
def show(
    project: Project,
    spawn_id: Annotated[str, Arg("A spawn, or @latest, @last-failed or @last-completed", positional=True)],
    more: Annotated[Sequence[str], Arg("Further spawns", positional=True, local=True)] = (),
    include_report_body: Annotated[bool, Arg("Include the report", "--no-report", flag_help="Omit the report")] = True,
    include_files: Annotated[bool, Arg("List every file that it changed")] = False,
) -> SpawnDetail | list[SpawnDetail]:
    """Show a spawn's status, cost, changes and report."""
    shown = [
        _spawns.detail(project, reconcile.find(project, each), with_report=include_report_body)
        for each in (spawn_id, *more)
    ]
    if include_files:
        from meridian.ops import spawn_files

        for each in shown:
            each["written_files"] = list(spawn_files.files(project, each["spawn_id"])["written_files"])
    return shown if more else shown[0]
