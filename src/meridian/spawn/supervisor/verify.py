"""Checks and review: whether work that an agent calls finished is so."""

import meridian.spawn.supervisor.outdated  # noqa: F401  # pyright: ignore[reportUnusedImport]

# isort: split
import json
from typing import NamedTuple

from meridian.records.facts import Check
from meridian.shapes import as_text
from meridian.spawn import prompt
from meridian.spawn.supervisor import commands, evidence, memo, steps
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.workspace import git, snapshot

_DETAIL = 600


class Judgement(NamedTuple):
    verdict: Verdict
    feedback: str = ""
    """What to tell the agent, if another try could help."""


def judge(job: Job, report: str) -> Judgement:
    job.record(memo.PhaseEntered("checks"))
    if job.state.review:
        job.record(memo.Reviewed({}))
    if job.state.worktree:
        evidence.current(job)  # Committed first, so that what is checked is what would be merged.
    judgement = _check(job)
    if not judgement.verdict.reason and job.plan.checks.review:
        job.record(memo.PhaseEntered("review"))
        judgement = _review(job, report)
    if judgement.verdict.reason and (stop := job.interruption()):
        return Judgement(stop)
    return judgement


def _check(job: Job) -> Judgement:
    worktree = git.locate(job.cwd) if job.state.worktree else None
    litter = snapshot.noted(worktree) if worktree else set[str]()
    results = commands.run(job, job.plan.checks.commands)
    job.record(memo.ChecksRan([Check(result.command, result.passed) for result in results]))
    failed = [result for result in results if not result.passed]
    if not failed:
        return Judgement(Verdict())
    if worktree:
        # A formatter mends a file and fails. It will pass next time, so what it mended must be on the branch.
        snapshot.count_as_work(worktree, snapshot.noted(worktree) - litter)
    feedback = prompt.join(
        *(prompt.material("This check failed", f"$ {result.command}\n{result.excerpt}") for result in failed),
        "Fix the cause, so that every check passes. Do not weaken the checks or their tests.",
    )
    return Judgement(Verdict("checks", f"`{failed[0].command}` failed:\n{_last_lines(failed[0].excerpt)}"), feedback)


def _last_lines(text: str) -> str:
    return text if len(text) <= _DETAIL else text[-_DETAIL:].split("\n", 1)[-1]


def _review(job: Job, report: str) -> Judgement:
    if not job.first:
        return Judgement(Verdict("review", "no verdict: its supervisor died, and a new one may not start a reviewer"))
    question = {
        "spawn_id": job.spawn.id,
        "goal": prompt.join(files.read_text(job.private.prompt), *job.state.told),
        "report": report,
        "model": job.target.model,
        "reviewer": job.plan.checks.reviewer,
        "terms": job.plan.checks.terms,
        "checks": job.plan.checks.commands,
        "work_id": job.spawn.work_id,
        "base": job.state.base,
        "head": evidence.current(job),
        "sandboxed": job.plan.checks.sandboxed,
    }
    review = steps.run(job, "review", json.dumps(question))
    job.record(memo.Reviewed(review))
    if review.get("passed") is True:
        return Judgement(Verdict())
    findings = as_text(review.get("findings"))
    if review.get("verdict_missing", True):
        return Judgement(Verdict("review", f"no verdict: {findings or 'the review could not run; see supervisor.log'}"))
    feedback = prompt.join(prompt.material("A review of your change failed", findings), "Address each finding.")
    return Judgement(Verdict("review", findings), feedback)
