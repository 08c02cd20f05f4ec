"""How a spawn is shown, as JSON and as text."""

import os

from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_number, as_object, as_objects
from meridian.store import files
from meridian.store.project import Project
from meridian.text import duration, one_line, table

LONGEST_REPORT = 12_000
_MOST_FILES = 15


def detail(project: Project, spawn: Spawn, *, with_report: bool = True) -> Json:
    folder = Folder.of(project, spawn.id)
    facts, params, report = folder.facts(), files.read_json(folder.params), folder.read_report()
    report, spawn = report and report.strip(), _with_its_parts(project, spawn)
    return row(spawn) | {
        "kind": spawn.kind,
        "harness": spawn.harness,
        "sandbox": params.get("sandbox"),
        "on": params.get("on"),
        "node": facts.node,
        "work_id": spawn.work_id,
        "continues": spawn.continues,
        "mission_id": spawn.mission_id,
        "finished_at": spawn.finished_at,
        "exit_code": spawn.exit_code,
        "failure_detail": spawn.detail,
        "input_tokens": spawn.input_tokens,
        "output_tokens": spawn.output_tokens,
        "report_path": None if report is None else str(folder.report),
        "report_summary": report and report[:500],
        "report_body": report if with_report else None,
        "harness_session_id": spawn.harness_session_id or None,
        "last_message": _last_message(project, spawn),
        "log_path": str(folder.stderr) if folder.stderr.exists() else None,
        "branch": spawn.branch,
        "worktree": spawn.worktree if spawn.worktree and os.path.isdir(spawn.worktree) else None,
        "changes_known": facts.changed_files is not None,
        "shared_checkout": bool(facts.shared),
        "review": facts.review or None,
        "warnings": [*as_list(params.get("warnings")), *facts.warnings],
        "changed_files": list(facts.changed_files or ()),
        "not_on_branch": list(facts.not_on_branch),
        "tests_touched": list(facts.tests_touched),
        "checks": [check._asdict() for check in facts.checks],
        "denials": list(facts.denials),
        "undelivered": list(facts.undelivered),
        "attempts": [
            {"model": each.model, "status": each.status, "failure_reason": each.failure_reason}
            for each in facts.attempts
        ],
    }


def _with_its_parts(project: Project, spawn: Spawn) -> Spawn:
    """A race, say, spends nothing itself. Its record stays so, or totals would count its entrants twice."""
    if spawn.kind not in ("race", "mission", "evolve"):
        return spawn
    from meridian.records import spending

    spent = spending.under(project, [spawn])
    counted = spawn._replace(input_tokens=spent.input_tokens, output_tokens=spent.output_tokens)
    return (counted if spent.tokens else spawn)._replace(total_cost_usd=spent.cost)


def row(spawn: Spawn) -> Json:
    return {
        "spawn_id": spawn.id,
        "status": spawn.status,
        "model": spawn.model,
        "duration_secs": spawn.duration_secs,
        "cost_usd": spawn.total_cost_usd,
        "failure_reason": spawn.error,
        "agent": spawn.agent,
        "desc": spawn.desc,
        "parent_id": spawn.parent_id,
        "started_at": spawn.started_at,
    }


def _last_message(project: Project, spawn: Spawn) -> str | None:
    if spawn.status != "running" or not files.size(Folder.of(project, spawn.id).output):
        return None
    from meridian.spawn import transcript

    return one_line(transcript.latest_words(transcript.latest_event(project, spawn)), 200) or None


def money(cost: float | None) -> str | None:
    return None if cost is None else f"${cost:.4f}" if cost < 1 else f"${cost:.2f}"


def took(seconds: float | None) -> str | None:
    return None if seconds is None else duration(seconds)


def rows_text(rows: list[Json]) -> str:
    return table(
        (
            each.get("indent", "") + each["spawn_id"],
            each["status"]
            + (f" ({each['failure_reason']})" if each["status"] == "failed" and each["failure_reason"] else ""),
            each["model"] or None,
            took(each["duration_secs"]),
            money(each["cost_usd"]),
            each["desc"] or "",
        )
        for each in rows
    )


def labelled(lines: dict[str, object]) -> str:
    return "\n".join(f"{label}: {value}" for label, value in lines.items() if value)


def findings(shown: Json) -> dict[str, object]:
    """What a caller must know besides the status and the report."""
    review, attempts = as_object(shown["review"]), shown["attempts"]
    is_failure = shown["status"] == "failed" or shown["failure_detail"]
    return {
        "Failure": is_failure and ": ".join(filter(None, [shown["failure_reason"], shown["failure_detail"]])),
        "Attempts": len(attempts) > 1
        and ", ".join(f"{each['model']} ({each['failure_reason'] or each['status']})" for each in attempts),
        "Checks": "; ".join(
            f"{'passed' if c.get('passed') else 'FAILED'} `{c.get('command')}`" for c in as_objects(shown["checks"])
        ),
        "Review": review
        and f"{'passed' if review.get('passed') else 'FAILED'}, score {as_number(review.get('score')):.0%}",
        "Changed": _changed(shown),
        "Tests changed or deleted": _some(shown["tests_touched"]),
        "Branch": shown["branch"],
        "Not on the branch, since it is in a submodule": _some(shown["not_on_branch"]),
        "Denied": "; ".join(map(str, shown["denials"])),
        "Messages not delivered": "; ".join(map(str, shown["undelivered"])),
        "Next": shown["failure_reason"] in ("orphaned", "timeout", "stalled")
        and shown["kind"] == "child"
        and f"`meridian spawn --continue {shown['spawn_id']}` goes on with it",
    }


def _changed(shown: Json) -> str | None:
    if not shown["changed_files"]:
        return "no file changed" if shown["changes_known"] and shown["sandbox"] != "read-only" else None
    return _some(shown["changed_files"]) + " (shared checkout: may include others' edits)" * shown["shared_checkout"]


def _some(paths: list[str]) -> str:
    more = len(paths) - _MOST_FILES
    return ", ".join(map(str, paths[:_MOST_FILES])) + (f" and {more} more" if more > 0 else "")
