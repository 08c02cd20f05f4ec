"""Judge the work that an agent calls finished: run its checks, and then its review."""

import meridian.spawn.supervisor.outdated  # noqa: F401  # pyright: ignore[reportUnusedImport]

# isort: split
import json
from typing import TYPE_CHECKING

from meridian.records.facts import Check
from meridian.shapes import as_text
from meridian.spawn import prompt
from meridian.spawn.supervisor import commands, evidence, graded, memo, steps
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Judgement, Verdict
from meridian.store import codec, files
from meridian.text import one_line
from meridian.workspace import changes, flaws, git, snapshot

if TYPE_CHECKING:
    from meridian.verify.checks import CheckResult
    from meridian.workspace.recording import Recorded
    from meridian.workspace.work import Work

_LONGEST_DETAIL = 600


def judge(job: Job, report: str) -> Judgement:
    """Run the checks and then, if they pass, the review."""
    if job.state.review:
        job.record(memo.Reviewed({}))
    judgement = check(job)
    if not judgement.verdict.reason and job.plan.checks.review:
        job.record(memo.PhaseEntered("review"))
        judgement = _review(job, report)
    if judgement.verdict.reason and (stop := job.interruption()):
        return Judgement(stop)
    return judgement


def check(job: Job) -> Judgement:
    """Look for conflict markers in a worktree, and run the checks."""
    recorded = evidence.record(job) if job.state.worktree else None
    work = recorded.work if recorded else None
    if work and (marked := flaws.conflict_markers(git.require(job.project.root, "a check"), work)):
        feedback = prompt.material("These files still have conflict markers", "\n".join(marked))
        verdict = Verdict("conflict", f"conflict markers in {one_line(', '.join(marked), 400)}")
        return Judgement(verdict, prompt.join(feedback, "Resolve each conflict, keeping what both sides meant."))
    if work and (dropped := _left_unresolved(job, work)):
        feedback = prompt.material("Your change to these files is not in place any more", "\n".join(dropped))
        verdict = Verdict("conflict", f"its agent did not resolve the conflict in {one_line(', '.join(dropped), 400)}")
        return Judgement(verdict, prompt.join(feedback, "Make it again."))
    if not job.plan.checks.commands:
        return _unseen(job)
    judgement = _run_and_grade(job, recorded)
    is_unchanged = work is not None and work.before.tree == work.result.tree
    if is_unchanged and job.plan.checks.retries_need_change:
        return Judgement(judgement.verdict)
    return judgement


def _run_and_grade(job: Job, recorded: "Recorded | None") -> Judgement:
    job.record(memo.PhaseEntered("checks"))
    graded.choose(job)
    if recorded:
        results, recorded = _run_in_worktree(job, recorded)
    else:
        results = _run(job, None)
    job.record(memo.ChecksRan([Check(result.command, result.passed) for result in results]))
    failed = [result for result in results if not result.passed]
    if not failed and (judgement := _unseen(job)).verdict.reason:
        return judgement
    cut_short = [result for result in failed if result.exit_code == 0]
    if not (job.state.graded or cut_short):
        return _of_failures(failed, {}) if failed else Judgement(Verdict())
    from meridian.spawn.supervisor import grading

    if not failed:
        return grading.judge(job, results, recorded)
    if cut_short == failed and (tests := failed[0].tests):
        return grading.of_unfinished(job, failed[0], tests.unfinished)
    before = grading.before(job, recorded) if job.state.graded else {}
    notes = {each.command: grading.what_failed_before(each, before.get(each.command)) for each in failed}
    return _of_failures(failed, notes)


def _unseen(job: Job) -> Judgement:
    """Run the hidden checks and the examiner's tests, if there are any."""
    if not (job.plan.checks.hidden or job.state.exam):
        return Judgement(Verdict())
    from meridian.spawn.supervisor import unseen

    return unseen.judge(job)


def _run(job: Job, recorded: "Recorded | None") -> "list[CheckResult]":
    """Run the checks. A graded one whose tests fail gets a second try."""
    from meridian.verify import second_try

    watch = "off" if job.plan.options.proof == "off" else "plain"
    results = commands.run(job, job.plan.checks.commands, watch)
    again = [
        result.command
        for result in results
        if result.command in job.state.graded
        and second_try.is_worth_it(result, by_exit_code=job.plan.checks.grades_all)
    ]
    if again:
        from meridian.spawn.supervisor import grading

        # The run on the old code may be what was in the way, for example by holding a port.
        grading.before(job, recorded)
    return second_try.give(results, again, lambda failed: commands.run(job, failed, watch))


def _of_failures(failed: "list[CheckResult]", notes: dict[str, str]) -> Judgement:
    """The judgement on failed checks. `notes` says, by command, which failures were there before the change."""
    parts = [
        prompt.material("This check failed", prompt.join(f"$ {each.command}\n{each.excerpt}", notes.get(each.command)))
        for each in failed
    ]
    feedback = prompt.join(
        *parts, "Fix the cause, so that every check passes. Do not weaken the checks or their tests."
    )
    first, note = failed[0], one_line(notes.get(failed[0].command, ""), 300)
    excerpt = _last_lines(first.excerpt, _LONGEST_DETAIL - len(note))
    return Judgement(Verdict("checks", f"`{first.command}` failed:\n{excerpt}\n{note}".rstrip()), feedback)


def _left_unresolved(job: Job, work: "Work") -> list[str]:
    """The files in conflict whose change a sync had to drop, such as binary ones, and that the agent did not redo."""
    if not job.state.conflicts:
        return []
    main = git.require(job.project.root, "a check")
    untouched = set(job.state.conflicts) - changes.paths(main, work.before.tree, work.result.tree)
    changed = changes.paths(main, work.base.tree, work.result.tree)
    if kept := sorted(untouched & changed):
        job.warn(f"these were in conflict, and its agent kept its own version: {one_line(', '.join(kept), 300)}")
    return sorted(untouched - changed)


def _run_in_worktree(job: Job, recorded: "Recorded") -> "tuple[list[CheckResult], Recorded]":
    """Run the checks, and add to the work any file that they rewrite. So what passed is what gets merged."""
    from meridian.verify import gate
    from meridian.workspace import worktrees

    worktree, work = git.require(job.cwd, "a check"), recorded.work
    commands.reproduce_environments(job)
    results, mended = gate.run_until_settled(worktree, lambda: _run(job, recorded), work.result.tree)
    if mended:
        snapshot.count_as_work(worktree, mended)
    if mended and all(result.passed for result in results):
        job.warn(f"its checks changed files, and that is now part of its work: {one_line(', '.join(mended), 300)}")
        if not changes.paths(worktree, work.base.tree, work.result.tree).isdisjoint(mended):
            # The agent's own version stays in the history, in case a check has undone it.
            worktrees.set_head(worktree, work, work.result.id)
        return results, evidence.record(job)
    return results, recorded


def _last_lines(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[-limit:].split("\n", 1)[-1]


def _review(job: Job, report: str) -> Judgement:
    if not job.is_first_supervisor:
        return Judgement(Verdict("review", "no verdict: its supervisor died, and a new one may not start a reviewer"))
    base, head = evidence.current(job)
    question = {
        "spawn_id": job.spawn.id,
        "goal": prompt.join(files.read_text(job.private.prompt), *job.state.told),
        "report": report,
        "model": job.target.model,
        "reviewer": job.plan.checks.reviewer,
        "wait_quota": job.plan.options.wait_quota,
        "terms": job.plan.checks.terms,
        "checks": job.plan.checks.commands,
        "proof": codec.encode(job.state.proof),
        "work_id": job.spawn.work_id,
        "base": base,
        "head": head,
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
