"""Judge work by what its agent has not seen: hidden checks, and an examiner's tests."""

from collections.abc import Sequence
from pathlib import Path

from meridian.records import exam
from meridian.records.facts import Check
from meridian.spawn import prompt
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.supervisor import evidence, examining, graded, memo
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Judgement, Verdict
from meridian.verify import checks, gate, hidden
from meridian.verify.checks import CheckResult
from meridian.verify.preparing import prepares
from meridian.workspace import git, versions

_ADVICE = "You are not shown more. Read the task again, and look for what it asks that your change does not do."


def judge(job: Job) -> Judgement:
    """Run the hidden checks, then the examiner's tests. Call this once the agent's own checks have passed."""
    job.record(memo.PhaseEntered("checks"))
    ran = [each for each in job.state.checks if not each.hidden]
    tree = _tree(job)
    if job.plan.checks.hidden:
        results = _run_hidden(job, tree)
        ran += [Check(each.command, each.passed, hidden=True) for each in results]
        job.record(memo.ChecksRan(ran))
        if failed := [each.command for each in results if not each.passed]:
            return _failure(f"{', '.join(failed)} failed")
    if not job.state.exam:
        return Judgement(Verdict())
    result = examining.judge(job, tree)
    if stop := job.interruption():
        return Judgement(stop)
    job.record(memo.Examined(result))
    if result.problem:
        return Judgement(job.over_budget() or Verdict())
    job.record(memo.ChecksRan([*ran, Check(exam.LABEL, not result.failed, hidden=True)]))
    if result.failed:
        counted = result.failed + result.passed
        return _failure(f"{result.failed} of {counted} tests that an examiner wrote from the task failed")
    return Judgement(Verdict())


def _failure(what: str) -> Judgement:
    return Judgement(Verdict("checks", what), prompt.join(f"Your work is not accepted yet: {what}.", _ADVICE))


def _tree(job: Job) -> str | None:
    """The files as they are now; None without git."""
    _, head = evidence.current(job)
    return head and git.require(job.project.root, "a check").tree_of(head)


def _run_hidden(job: Job, tree: str | None) -> Sequence[CheckResult]:
    """Run the hidden checks in a copy, since a test runner leaves the names of failed tests in its cache."""
    log = HiddenFiles.of(job.plan.process_tag).log
    wanted = hidden.labelled(job.plan.checks.hidden, log)
    if not tree:
        return [hidden.run(each, lambda command, log: _run_in_place(job, command, log)) for each in wanted]
    repository = git.require(job.cwd, "a check")
    commit = versions.make(repository, repository.resolve("HEAD"), tree).id
    builds = [each for each in job.plan.checks.commands if prepares(each)]
    required = graded.gate(job.project, job.plan, builds)._replace(
        log=log, hidden=wanted, proof=job.plan.options.proof or "report"
    )
    hidden.note(log, "in a fresh checkout")
    results = gate.check(job.project, commit, required, lambda: not job.interruption()).results
    passed = {each.command for each in results if each.passed}
    # If the checkout could not be set up, none has run.
    return [CheckResult(each.label, each.label in passed, "") for each in wanted]


def _run_in_place(job: Job, command: str, log: Path) -> CheckResult:
    [result] = checks.run(
        [command],
        job.cwd,
        limit=job.plan.checks.limit,
        env=job.environment(),
        sandboxed=job.plan.checks.sandboxed,
        log=log,
        keep_going=lambda: not job.interruption(),
        project=job.project,
    )
    return result
