"""The results of the Python API. `scripts/reference` makes this file from the operations' TypedDicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class AnsweredRequest:
    spawn_id: str
    approval_id: str
    tool: str
    input: Any
    allowed: bool


@dataclass(frozen=True)
class AnsweredSpawn:
    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    continues: str
    mission_id: str | None
    warning: str | None


@dataclass(frozen=True)
class ApprovalRequest:
    """A tool call that waits for a person's answer."""

    spawn_id: str
    approval_id: str
    tool: str
    input: Any


@dataclass(frozen=True)
class AskedQuestion:
    spawn_id: str
    question: str


@dataclass(frozen=True)
class Attempt:
    model: str
    status: str
    failure_reason: str | None


@dataclass(frozen=True)
class CancelledMission:
    """The status is `cancelled`, unless the mission had ended already."""

    mission_id: str
    status: Literal["running", "succeeded", "failed", "cancelled"]
    branch: str


@dataclass(frozen=True)
class CancelledSpawn:
    """The status is `cancelled`, unless the spawn had ended already."""

    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True)
class CheckResult:
    command: str
    passed: bool
    hidden: bool | None


@dataclass(frozen=True)
class CodeHit:
    path: str
    start_line: int
    end_line: int
    score: float
    symbol: str
    snippet: str


@dataclass(frozen=True)
class CodeHits:
    results: list[CodeHit]


@dataclass(frozen=True)
class Criterion:
    name: str
    weight: int
    applies: bool
    passed: bool | None
    evidence: str


@dataclass(frozen=True)
class DiscardedMission:
    mission_id: str
    branch: str


@dataclass(frozen=True)
class DiscardedSpawn:
    spawn_id: str
    branch: str
    spawn_ids: list[str]


@dataclass(frozen=True)
class Dismissed:
    dismissed: list[str]


@dataclass(frozen=True)
class DryRun:
    """What would run, and who would pay."""

    status: Literal["dry-run"]
    model: str
    harness_id: str
    account: str
    sandbox: str
    agent: str | None
    agent_path: str | None
    composed_prompt: str
    cli_command: list[str]
    skills: list[str] | None
    skill_paths: list[str] | None
    reference_files: list[str] | None
    template_vars: dict[str, str] | None
    checks: list[str] | None
    task_dir: str | None
    warning: str | None


@dataclass(frozen=True)
class EditedMission:
    """What an edit changed. All lists but `keys` hold ids of tasks."""

    mission_id: str
    status: Literal["running", "succeeded", "failed"]
    added: list[str]
    changed: list[str]
    dropped: list[str]
    replaced: list[str]
    keys: list[str]
    changes: list[str]
    warning: str | None


@dataclass(frozen=True)
class Examiner:
    """How the change fared under an examiner's tests."""

    spawn_id: str | None
    model: str
    passed: int
    failed: int
    set_aside: int
    problem: str | None


@dataclass(frozen=True)
class FollowUp:
    """A task that a mission's task has proposed, and that is not in the plan."""

    id: str
    prompt: str


@dataclass(frozen=True)
class FollowedPull:
    number: int
    url: str
    state: Literal[
        "new",
        "working",
        "queued",
        "asked",
        "open",
        "stopped",
        "ignored",
        "error",
        "merged",
        "closed",
        "cancelled",
        "failed",
    ]
    detail: str
    rounds: int
    cost_usd: float | None


@dataclass(frozen=True)
class FoundNote:
    id: str
    kind: Literal["semantic", "procedural", "episodic"]
    text: str
    spawn_id: str | None
    spawns: list[str]
    updated: str | None
    archived: bool
    path: str
    score: float


@dataclass(frozen=True)
class FoundNotes:
    results: list[FoundNote]


@dataclass(frozen=True)
class GroupStats:
    """The runs of one model or one agent."""

    runs: int
    succeeded: int
    checked: int
    verified: int
    grades: dict[str, int]
    pass_rate: float | None
    cost_usd: float
    unpriced: int
    cost_per_verified_usd: float | None


@dataclass(frozen=True)
class Inbox:
    items: list[InboxItem]
    truncated: list[Literal["question", "failed", "ready", "waiting"]]
    limit: int | None
    running: int
    since: str
    spawns: int
    cost_usd: float
    unpriced: int


@dataclass(frozen=True)
class InboxItem:
    """One thing that needs a person. The keys from `question` on are there only where they apply."""

    kind: Literal["question", "failed", "ready", "waiting"]
    id: str
    desc: str
    command: str
    finished_at: str | None
    question: str | None
    mission_id: str | None
    task_id: str | None
    failure_reason: str | None
    detail: str | None
    grade: Literal["proven", "unproven", "weakened"] | None
    files: int | None
    lines: int | None
    resumes_at: str | None
    follow_ups: list[FollowUp] | None
    pull_url: str | None


@dataclass(frozen=True)
class IntakeRound:
    issues: list[TakenIssue]


@dataclass(frozen=True)
class MergedMission:
    status: Literal["merged", "already_merged", "conflict", "checks_failed"]
    branch: str | None
    target: str
    commit: str | None
    conflicts: list[str]
    checks: list[CheckResult]
    skipped_checks: list[str]
    checked_with: list[str]
    left_uncommitted: list[str]
    warnings: list[str]
    error: str | None
    next_step: str | None
    mission_id: str
    missing: list[str]
    grade: Literal["proven", "unproven", "weakened"] | None
    regressed: list[Regressed]


@dataclass(frozen=True)
class MergedPull:
    number: int
    url: str
    status: Literal["merged", "already_merged"]
    base: str
    checks: list[CheckResult]


@dataclass(frozen=True)
class MergedSpawn:
    status: Literal["merged", "already_merged", "conflict", "checks_failed"]
    branch: str | None
    target: str
    commit: str | None
    conflicts: list[str]
    checks: list[CheckResult]
    skipped_checks: list[str]
    checked_with: list[str]
    left_uncommitted: list[str]
    warnings: list[str]
    error: str | None
    next_step: str | None
    spawn_id: str
    not_on_branch: list[str]
    proof: ShownProof | None


@dataclass(frozen=True)
class MissionList:
    missions: list[MissionRow]
    truncated: bool


@dataclass(frozen=True)
class MissionNote:
    task: str | None
    text: str
    at: str | None


@dataclass(frozen=True)
class MissionNotes:
    """`text` has the notes as a task's prompt shows them."""

    mission_id: str
    notes: list[MissionNote]
    text: str


@dataclass(frozen=True)
class MissionOutcome:
    """A mission that was waited for, with its closing report."""

    mission_id: str
    status: Literal["running", "succeeded", "failed"]
    branch: str
    goal: str
    conductor_id: str | None
    failure_reason: str | None
    failure_detail: str | None
    stopped_early: bool
    activity: str | None
    cost_usd: float | None
    unpriced: int
    tokens: int
    tasks: list[TaskSummary]
    grade: Literal["proven", "unproven", "weakened"] | None
    regressed: list[Regressed]
    proposals: list[Proposal]
    plan_file: str | None
    timed_out: bool
    report: str


@dataclass(frozen=True)
class MissionRow:
    """A mission in a list. `merged` and `total` count its tasks."""

    mission_id: str
    status: Literal["running", "succeeded", "failed"]
    failure_reason: str | None
    branch: str
    goal: str
    merged: int
    total: int


@dataclass(frozen=True)
class MissionSummary:
    mission_id: str
    status: Literal["running", "succeeded", "failed"]
    branch: str
    goal: str
    conductor_id: str | None
    failure_reason: str | None
    failure_detail: str | None
    stopped_early: bool
    activity: str | None
    cost_usd: float | None
    unpriced: int
    tokens: int
    tasks: list[TaskSummary]
    grade: Literal["proven", "unproven", "weakened"] | None
    regressed: list[Regressed]
    proposals: list[Proposal]
    plan_file: str | None


@dataclass(frozen=True)
class NotedMission:
    mission_id: str


@dataclass(frozen=True)
class NumberedMessage:
    index: int
    role: str
    content: str


@dataclass(frozen=True)
class OpenedPull:
    number: int
    url: str
    status: Literal["opened", "updated"]
    draft: bool
    branch: str
    commit: str
    checks: list[CheckResult]


@dataclass(frozen=True)
class PendingApprovals:
    approvals: list[ApprovalRequest]


@dataclass(frozen=True)
class PlannedMission:
    """A plan that was checked and not started. `plan` is its TOML."""

    status: Literal["planned"]
    plan: str
    plan_path: str | None
    tasks: list[PlannedTask]
    warning: str | None


@dataclass(frozen=True)
class PlannedTask:
    id: str
    after: list[str]


@dataclass(frozen=True)
class ProofFinding:
    kind: str
    path: str
    detail: str


@dataclass(frozen=True)
class Proposal:
    """A follow-up task that is not in the plan."""

    id: str
    by: str | None
    prompt: str


@dataclass(frozen=True)
class ProposedTask:
    id: str
    by: str | None
    prompt: str
    mission_id: str


@dataclass(frozen=True)
class RaceEntrant:
    spawn_id: str
    model: str
    status: str
    grade: Literal["proven", "unproven", "weakened"] | None
    picked: bool
    trials: list[RaceTrial]


@dataclass(frozen=True)
class RaceTrial:
    """Another entrant's tests on this one's code."""

    tests_of: str
    outcome: Literal["passed", "failed", "same", "not_comparable"]
    passed: int
    failed: list[str]
    not_counted: list[str]


@dataclass(frozen=True)
class Regressed:
    """A merged task whose own checks fail on the final branch."""

    task: str
    by: str | None


@dataclass(frozen=True)
class Report:
    spawn_id: str
    report_path: str
    report: str


@dataclass(frozen=True)
class ReportHit:
    spawn_id: str
    snippet: str
    report_path: str


@dataclass(frozen=True)
class ReportHits:
    """`corrections` says how each misspelt word of the query was read.

    `may_miss_edits` is true if part of the query matched nothing, in a history too large to check whole for edits."""

    results: list[ReportHit]
    corrections: dict[str, list[str]]
    may_miss_edits: bool


@dataclass(frozen=True)
class ResumedMission:
    mission_id: str
    status: Literal["running", "succeeded", "failed"]
    branch: str
    warning: str | None


@dataclass(frozen=True)
class Review:
    """A reviewer's verdict. A review that could not run lacks most of the keys."""

    passed: bool | None
    score: float | None
    threshold: float | None
    criteria: list[Criterion] | None
    blocking: list[str] | None
    findings: str | None
    reviewer_spawn: str | None
    reviewer_model: str | None
    screenshots: list[str] | None
    verdict_missing: bool | None


@dataclass(frozen=True)
class SentMessage:
    spawn_id: str
    status: Literal["delivered", "queued", "refused"]
    detail: str


@dataclass(frozen=True)
class ShownProof:
    """Whether passing checks mean anything."""

    grade: Literal["proven", "unproven", "weakened"]
    findings: list[ProofFinding]


@dataclass(frozen=True)
class SpawnChecks:
    spawn_id: str
    checks: list[CheckResult]
    output: str


@dataclass(frozen=True)
class SpawnChildren:
    spawns: list[SpawnRow]
    truncated: bool
    total_count: int


@dataclass(frozen=True)
class SpawnDetail:
    """All that is known of a spawn."""

    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    model: str
    duration_secs: float | None
    cost_usd: float | None
    unpriced: int
    failure_reason: str | None
    agent: str | None
    desc: str | None
    parent_id: str | None
    started_at: str | None
    phase: Literal["setup", "working", "checks", "review", "waiting"] | None
    resumes_at: str | None
    kind: Literal["child", "primary", "chat", "race", "mission", "evolve"]
    harness: str
    sandbox: str | None
    confined: bool
    on: str | None
    node: str | None
    work_id: str | None
    continues: str | None
    mission_id: str | None
    finished_at: str | None
    exit_code: int | None
    failure_detail: str | None
    question: str | None
    dealt_with: Literal["answered", "merged", "discarded", "dismissed"] | None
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
    written_files: list[str] | None


@dataclass(frozen=True)
class SpawnDiff:
    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    known: bool
    shared_checkout: bool
    changed_files: list[str]
    tests_touched: list[str]
    diff: str
    warnings: list[str]


@dataclass(frozen=True)
class SpawnList:
    spawns: list[SpawnRow]
    truncated: bool
    view: Literal["active", "all", "running", "queued", "completed", "failed", "cancelled"]


@dataclass(frozen=True)
class SpawnLog:
    """Some of a spawn's messages. `showing` gives their numbers, such as 3-5."""

    spawn_id: str
    messages: list[NumberedMessage]
    showing: str
    total_messages: int


@dataclass(frozen=True)
class SpawnNode:
    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    model: str
    duration_secs: float | None
    cost_usd: float | None
    unpriced: int
    failure_reason: str | None
    agent: str | None
    desc: str | None
    parent_id: str | None
    started_at: str | None
    kind: Literal["child", "primary", "chat", "race", "mission", "evolve"]
    children: list[SpawnNode]
    tree_cost_usd: float


@dataclass(frozen=True)
class SpawnOutcome:
    """A spawn that was waited for, with its report."""

    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    model: str
    duration_secs: float | None
    cost_usd: float | None
    unpriced: int
    failure_reason: str | None
    agent: str | None
    desc: str | None
    parent_id: str | None
    started_at: str | None
    phase: Literal["setup", "working", "checks", "review", "waiting"] | None
    resumes_at: str | None
    kind: Literal["child", "primary", "chat", "race", "mission", "evolve"]
    harness: str
    sandbox: str | None
    confined: bool
    on: str | None
    node: str | None
    work_id: str | None
    continues: str | None
    mission_id: str | None
    finished_at: str | None
    exit_code: int | None
    failure_detail: str | None
    question: str | None
    dealt_with: Literal["answered", "merged", "discarded", "dismissed"] | None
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
    written_files: list[str] | None
    report: str | None


@dataclass(frozen=True)
class SpawnRow:
    """A spawn in a list."""

    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    model: str
    duration_secs: float | None
    cost_usd: float | None
    unpriced: int
    failure_reason: str | None
    agent: str | None
    desc: str | None
    parent_id: str | None
    started_at: str | None


@dataclass(frozen=True)
class SpawnStats:
    total_runs: int
    succeeded: int
    failed: int
    cancelled: int
    running: int
    queued: int
    grades: dict[str, int]
    total_duration_secs: float
    total_cost_usd: float
    unpriced: int
    models: dict[str, int]
    by_model: dict[str, GroupStats]
    by_agent: dict[str, GroupStats]


@dataclass(frozen=True)
class SpawnTree:
    spawns: list[SpawnNode]
    total_cost_usd: float
    unpriced: int


@dataclass(frozen=True)
class StartedMission:
    mission_id: str
    status: Literal["running"]
    branch: str
    warning: str | None


@dataclass(frozen=True)
class StartedSpawn:
    """A new spawn. The keys from `duration_secs` on come only from a run in the foreground."""

    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    model: str
    warning: str | None
    forked_from: str | None
    context_from_resolved: list[str] | None
    duration_secs: float | None
    exit_code: int | None
    error: str | None
    failure_detail: str | None
    question: str | None
    report: str | None
    branch: str | None


@dataclass(frozen=True)
class StartedSync:
    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    continues: str
    warning: str | None


@dataclass(frozen=True)
class TakenIssue:
    issue: int
    state: Literal[
        "new",
        "working",
        "queued",
        "asked",
        "open",
        "stopped",
        "ignored",
        "error",
        "merged",
        "closed",
        "cancelled",
        "failed",
    ]
    detail: str
    spawn_id: str | None
    number: int | None
    url: str | None


@dataclass(frozen=True)
class TaskSummary:
    """A task has succeeded once it is merged on the mission's branch."""

    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled", "skipped"]
    spawn_id: str | None
    after: list[str]
    model: str | None
    branch: str | None
    failure_reason: str | None
    detail: str | None
    activity: str | None
    changed_nothing: bool
    tests_touched: list[str]
    not_on_branch: list[str]
    grade: Literal["proven", "unproven", "weakened"] | None
    question: str | None
    resumes_at: str | None


@dataclass(frozen=True)
class TranscriptHit:
    spawn_id: str | None
    snippet: str
    role: str
    segment: int
    message_index: int
    open: str
    project: str | None


@dataclass(frozen=True)
class TranscriptHits:
    """`corrections` says how each misspelt word of the query was read."""

    results: list[TranscriptHit]
    corrections: dict[str, list[str]]


@dataclass(frozen=True)
class WaitResult:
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
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"] | None
    exit_code: int | None


@dataclass(frozen=True)
class WrittenFiles:
    spawn_id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    known: bool
    shared_checkout: bool
    written_files: list[str]
    null: bool | None
