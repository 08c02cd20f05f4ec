"""How a spawn is shown, as JSON and as text."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NotRequired, TypedDict, cast, get_args

from meridian.ops import _proof, _race
from meridian.ops._proof import ShownProof
from meridian.ops._race import RaceEntrant
from meridian.ops._rows import SpawnRow, row
from meridian.records.folder import Folder
from meridian.records.spawn import DealtWith, Kind, Phase, Spawn
from meridian.shapes import as_list, as_number, as_objects, as_text
from meridian.store import files
from meridian.store.project import Project
from meridian.text import one_line, some

if TYPE_CHECKING:
    from meridian.records.exam import Exam
    from meridian.records.facts import Facts

LONGEST_REPORT = 12_000
_MOST_FILES = 15


class CheckResult(TypedDict):
    command: str
    passed: bool
    hidden: NotRequired[bool]
    """True if the agent is not shown it. `command` is then only a label."""


class Examiner(TypedDict):
    """How the change fared under an examiner's tests."""

    spawn_id: str | None
    model: str
    passed: int
    failed: int
    set_aside: int
    """The tests that do not count: they do not fail on the old code, or they fail by their own fault."""
    problem: str | None
    """Why no test counts, if none does."""


class Attempt(TypedDict):
    model: str
    status: str
    failure_reason: str | None


class Criterion(TypedDict):
    name: str
    weight: int
    applies: bool
    passed: bool | None
    evidence: str


class Review(TypedDict, total=False):
    """A reviewer's verdict. A review that could not run lacks most of the keys."""

    passed: bool
    score: float | None
    threshold: float
    criteria: list[Criterion]
    blocking: list[str]
    findings: str
    reviewer_spawn: str | None
    reviewer_model: str | None
    screenshots: list[str]
    verdict_missing: bool


class SpawnDetail(SpawnRow):
    """All that is known of a spawn."""

    phase: Phase | None
    resumes_at: str | None
    """While it waits for a quota: when it goes on."""
    kind: Kind
    harness: str
    sandbox: str | None
    confined: bool
    """Whether the operating system held its agent to that level."""
    on: str | None
    node: str | None
    work_id: str | None
    continues: str | None
    mission_id: str | None
    finished_at: str | None
    exit_code: int | None
    failure_detail: str | None
    question: str | None
    dealt_with: DealtWith | None
    input_tokens: int | None
    output_tokens: int | None
    report_path: str | None
    report_summary: str | None
    report_body: str | None
    harness_session_id: str | None
    last_message: str | None
    log_path: str | None
    branch: str | None
    pull_url: str | None
    worktree: str | None
    changes_known: bool
    shared_checkout: bool
    proof: ShownProof | None
    examiner: Examiner | None
    race: list[RaceEntrant]
    review: Review | None
    warnings: list[str]
    changed_files: list[str]
    not_on_branch: list[str]
    tests_touched: list[str]
    checks: list[CheckResult]
    skipped_checks: list[str]
    denials: list[str]
    undelivered: list[str]
    attempts: list[Attempt]
    written_files: NotRequired[list[str]]


def detail(project: Project, spawn: Spawn, *, with_report: bool = True) -> SpawnDetail:
    folder = Folder.of(project, spawn.id)
    facts = folder.facts()
    params = files.read_json(folder.params)
    report = folder.read_report()
    if report:
        report = report.strip()
    spawn, unpriced = _with_spending_of_children(project, spawn)
    waits_until = resumes_at(project, spawn)
    return {
        **row(spawn),
        "unpriced": unpriced,
        "phase": "waiting" if waits_until else _phase(project, spawn),
        "resumes_at": waits_until,
        "kind": spawn.kind,
        "harness": spawn.harness,
        "sandbox": as_text(params.get("sandbox")) or None,
        "confined": _is_confined(spawn, facts, params),
        "on": as_text(params.get("on")) or None,
        "node": facts.node,
        "work_id": spawn.work_id,
        "continues": spawn.continues,
        "mission_id": spawn.mission_id,
        "finished_at": spawn.finished_at,
        "exit_code": spawn.exit_code,
        "failure_detail": spawn.detail,
        "question": facts.question if spawn.error == "blocked" else None,
        "dealt_with": spawn.dealt_with,
        "input_tokens": spawn.input_tokens,
        "output_tokens": spawn.output_tokens,
        "report_path": None if report is None else str(folder.report),
        "report_summary": None if report is None else report[:500],
        "report_body": report if with_report else None,
        "harness_session_id": spawn.harness_session_id or None,
        "last_message": last_message(project, spawn),
        "log_path": str(folder.stderr) if folder.stderr.exists() else None,
        "branch": spawn.branch,
        "pull_url": spawn.pull_url,
        "worktree": spawn.worktree if spawn.worktree and os.path.isdir(spawn.worktree) else None,
        "changes_known": facts.changed_files is not None,
        "shared_checkout": bool(facts.shared),
        "proof": _proof.shown(facts.proof),
        "examiner": _examiner(facts.exam),
        "race": _race.shown(facts.race),
        "review": cast(Review, facts.review) or None,
        "warnings": [*map(str, as_list(params.get("warnings"))), *facts.warnings],
        "changed_files": list(facts.changed_files or ()),
        "not_on_branch": list(facts.not_on_branch),
        "tests_touched": list(facts.tests_touched),
        "checks": check_results(facts),
        "skipped_checks": list(facts.skipped_checks),
        "denials": list(facts.denials),
        "undelivered": list(facts.undelivered),
        "attempts": [
            {"model": each.model, "status": each.status, "failure_reason": each.failure_reason}
            for each in facts.attempts
        ],
    }


def _is_confined(spawn: Spawn, facts: "Facts", params: Mapping[str, object]) -> bool:
    """A spawn that is to be confined either is, or starts no agent."""
    return bool(facts.confined) if spawn.done else params.get("confined") is True


def check_results(facts: "Facts") -> list[CheckResult]:
    results: list[CheckResult] = []
    for check in facts.checks:
        results.append({"command": check.command, "passed": check.passed})
        if check.hidden:
            results[-1]["hidden"] = True
    return results


def _examiner(exam: "Exam | None") -> Examiner | None:
    if not exam:
        return None
    return {
        "spawn_id": exam.spawn_id or None,
        "model": exam.model,
        "passed": exam.passed,
        "failed": exam.failed,
        "set_aside": exam.set_aside,
        "problem": exam.problem or None,
    }


def _with_spending_of_children(project: Project, spawn: Spawn) -> tuple[Spawn, int]:
    """A race or a mission, shown with what its children spent, and how many of those have no price.

    Its own record holds no spending, or totals would count the children twice.
    """
    if spawn.kind not in ("race", "mission", "evolve"):
        return spawn, int(spawn.unpriced)
    from meridian.records import spending

    spent = spending.under(project, [spawn])
    if spent.tokens:
        spawn = spawn._replace(input_tokens=spent.input_tokens, output_tokens=spent.output_tokens)
    return spawn._replace(total_cost_usd=spent.cost), spent.unpriced


def _phase(project: Project, spawn: Spawn) -> Phase | None:
    if spawn.done:
        return None
    if spawn.status == "queued":
        return "waiting"
    folder = Folder.of(project, spawn.id)
    stored = files.read_text(folder.phase)
    if stored in get_args(Phase):
        return cast(Phase, stored)
    # Its supervisor has only just started, or is one of 0.1.0.
    return "working" if folder.output.exists() else "setup"


def resumes_at(project: Project, spawn: Spawn) -> str | None:
    """When a spawn that waits for a quota goes on; None for any other spawn."""
    if spawn.status != "running":
        return None
    return Folder.of(project, spawn.id).resume_time()


def last_message(project: Project, spawn: Spawn) -> str | None:
    """The latest thing that a running spawn has said or done."""
    if spawn.status != "running" or not files.size(Folder.of(project, spawn.id).output):
        return None
    from meridian.spawn.output import transcript

    return one_line(transcript.latest_words(transcript.latest_event(project, spawn)), 200) or None


def labelled(lines: Mapping[str, str | None]) -> str:
    """A line `Label: value` for each value that is not empty."""
    return "\n".join(f"{label}: {value}" for label, value in lines.items() if value)


def findings(shown: SpawnDetail) -> dict[str, str | None]:
    """What a caller must know besides the status and the report, by label."""
    return {
        "Question": shown["question"] and shown["question"].replace("\n", "\n  "),
        "Failure": _failure(shown),
        "Attempts": None if shown["race"] else _attempts(shown["attempts"]),
        "Checks": "; ".join(f"{_verdict(each['passed'])} `{each['command']}`" for each in shown["checks"]),
        "Merged without": "; ".join(f"`{each}`" for each in shown["skipped_checks"]),
        "Proof": _proof.text(shown["proof"]),
        "Examiner": _examiner_text(shown["examiner"]),
        "Race": _race.text(shown["race"]),
        "Review": _review(shown["review"]),
        "Changed": _changed(shown),
        "Tests changed or deleted": None if shown["proof"] else _first_paths(shown["tests_touched"]),
        "Branch": shown["branch"],
        "Pull request": shown["pull_url"],
        "Not on the branch, since it is ignored by git or in a submodule": _first_paths(shown["not_on_branch"]),
        "Warnings": "; ".join(shown["warnings"]),
        "Denied": "; ".join(shown["denials"]),
        "Messages not delivered": "; ".join(one_line(each, 200) for each in shown["undelivered"]),
        "Next": _next_step(shown),
    }


def _failure(shown: SpawnDetail) -> str | None:
    if shown["question"] or (shown["status"] != "failed" and not shown["failure_detail"]):
        return None
    return ": ".join(part for part in (shown["failure_reason"], shown["failure_detail"]) if part)


def _attempts(attempts: list[Attempt]) -> str | None:
    if len(attempts) < 2:
        return None
    return ", ".join(f"{each['model']} ({each['failure_reason'] or each['status']})" for each in attempts)


def _verdict(passed: bool | None) -> str:
    return "passed" if passed else "FAILED"


def _examiner_text(exam: Examiner | None) -> str | None:
    if not exam:
        return None
    who = f"{exam['spawn_id']} ({exam['model']})" if exam["spawn_id"] else exam["model"]
    if exam["problem"]:
        return f"{who} did NOT judge the change: {exam['problem']}"
    counts = {"FAILED": exam["failed"], "passed": exam["passed"], "set aside": exam["set_aside"]}
    said = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return f"{who}: {said or 'its tests were not run'}"


def _review(review: Review | None) -> str | None:
    """The score, each blocking finding, and what a review that passed found wrong all the same."""
    if not review:
        return None
    lines = [f"{_verdict(review.get('passed'))}, score {as_number(review.get('score')):.0%}"]
    lines += (f"  blocking: {one_line(str(each), 600)}" for each in as_list(review.get("blocking")))
    for each in as_objects(review.get("criteria")) if review.get("passed") else ():
        if each.get("passed") is False:
            lines.append(f"  {each.get('name')}: {one_line(as_text(each.get('evidence')), 300)}")
    return "\n".join(lines)


def _changed(shown: SpawnDetail) -> str | None:
    if not shown["changed_files"]:
        return "no file changed" if shown["changes_known"] and shown["sandbox"] != "read-only" else None
    paths = _first_paths(shown["changed_files"])
    return f"{paths} (shared checkout: may include others' edits)" if shown["shared_checkout"] else paths


def _next_step(shown: SpawnDetail) -> str | None:
    if any(each.get("hidden") and not each["passed"] for each in shown["checks"]):
        return f"`meridian spawn checks {shown['spawn_id']} --hidden` shows why; keep that from its agent"
    if shown["question"] and shown["dealt_with"] not in ("answered", "discarded"):
        pass_up = "; if you cannot tell, pass it up with `meridian ask`" if _is_in_a_child() else ""
        return f'`meridian spawn answer {shown["spawn_id"]} "ANSWER"` goes on with it{pass_up}'
    if shown["kind"] == "child" and shown["failure_reason"] in ("orphaned", "timeout", "stalled"):
        return f"`meridian spawn --continue {shown['spawn_id']}` goes on with it"
    return None


def _is_in_a_child() -> bool:
    """Whether this command runs inside a spawn that has a parent to ask."""
    return os.environ.get("MERIDIAN_DEPTH", "0") != "0"


def _first_paths(paths: list[str]) -> str:
    return some(paths, _MOST_FILES)
