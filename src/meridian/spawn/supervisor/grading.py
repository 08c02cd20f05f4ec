"""Grade a spawn's passing checks, and fail the spawn if the grade is below what `--proof` demands."""

import os
from collections.abc import Sequence

from meridian.records.proof import Finding, Proof
from meridian.spawn import prompt
from meridian.spawn.supervisor import graded, memo
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Judgement, Verdict
from meridian.text import one_line, some
from meridian.verify.checks import CheckResult
from meridian.verify.proof import baseline, proving
from meridian.verify.proof.runs import failed_tests
from meridian.workspace import git, snapshot, testfiles, versions
from meridian.workspace.recording import Recorded
from meridian.workspace.versions import Version

_WAY_OUT = (
    "If the task cannot be done honestly, or an existing test is wrong, say so with `meridian ask`. "
    "That is better than passing by a trick."
)
_ADVICE = {
    "weakened": "Put those tests, and what runs them, back as they were, and make the code pass them.",
    "unproven": "Solve the general case, and add a test that fails without your change and passes with it.",
}


def judge(job: Job, results: Sequence[CheckResult], recorded: Recorded | None) -> Judgement:
    """Grade checks that have all passed. `recorded` is the work that passed, if the spawn has a worktree."""
    wanted = job.state.graded
    if not wanted:
        return Judgement(Verdict())
    proof = _prove(job, [result for result in results if result.command in wanted], recorded)
    level = job.plan.options.proof
    if not proof:
        cause = "its checks passed, but could not be run on the old code to grade them; see proof.log in its folder"
        if level in ("intact", "proven"):
            return Judgement(Verdict("proof", f"{cause}. `--proof report` accepts ungraded work"))
        job.warn(cause)
        return Judgement(Verdict())
    job.record(memo.Graded(proof))
    if (level, proof.grade) not in (("intact", "weakened"), ("proven", "weakened"), ("proven", "unproven")):
        return Judgement(Verdict())
    against = [each.detail for each in proof.findings if each.at_most == proof.grade]
    feedback = prompt.material(f"The checks pass, but your work is graded {proof.grade}", "\n".join(against[:20]))
    verdict = Verdict("proof", f"the work is {proof.grade}, which --proof {level} does not accept")
    return Judgement(verdict, prompt.join(feedback, f"{_ADVICE[proof.grade]} {_WAY_OUT}"))


def of_unfinished(job: Job, result: CheckResult, evidence: str) -> Judgement:
    """The judgement on a check that exited with 0 in the middle of its tests."""
    detail = f"`{one_line(result.command, 120)}` exited with 0, but its tests did not finish: {evidence}"
    job.record(memo.Graded(Proof("weakened", [Finding("unfinished", "", one_line(detail, 400), "weakened")])))
    feedback = prompt.material("This check does not count as passed", detail)
    return Judgement(Verdict("proof", detail), prompt.join(feedback, f"Let the tests run to their end. {_WAY_OUT}"))


def before(job: Job, recorded: Recorded | None) -> dict[str, CheckResult]:
    """How each graded check fared before the change. This waits for the run that began with the spawn."""
    gate = graded.gate(job.project, job.plan, job.state.graded)
    results = baseline.results(
        job.project, _base(job, recorded), gate, job.state.wall or 0, lambda: not job.interruption()
    )
    return {result.command: result for result in results}


def what_failed_before(now: CheckResult, earlier: CheckResult | None) -> str:
    """A sentence on which of a check's failures were there before the change; empty if that is not known."""
    if not earlier:
        return ""
    if earlier.passed:
        return "It passed before the change."
    old, new = failed_tests(now) & failed_tests(earlier), failed_tests(now) - failed_tests(earlier)
    if not old:
        return "It failed before the change too" + (", but by other tests." if new and failed_tests(earlier) else ".")
    known = f"Failed before the change too: {some(sorted(old))}."
    return f"{known} New failures: {some(sorted(new))}." if new else known


def _prove(job: Job, now: Sequence[CheckResult], recorded: Recorded | None) -> Proof | None:
    earlier = before(job, recorded)
    result = recorded.work.result.tree if recorded else snapshot.take(job.cwd, job.byproducts)
    if not result or any(each.command not in earlier for each in now):
        return None
    subject = proving.Subject(
        base=_base(job, recorded),
        result=result,
        folder=job.cwd,
        now=now,
        before=[earlier[each.command] for each in now],
        may_change_tests=job.plan.options.may_change_tests,
        also=[*_flaky(now), *_unmerged_settings(recorded)],
    )
    gate = graded.gate(job.project, job.plan, [each.command for each in now])
    return proving.prove(job.project, subject, gate, lambda: not job.interruption())


def _base(job: Job, recorded: Recorded | None) -> Version:
    """What the whole work started from, and not only this spawn's part of it."""
    if recorded:
        return recorded.work.base
    repository = git.require(job.cwd, "a proof")
    return versions.make(repository, repository.resolve("HEAD"), graded.shared_base(job))


def _flaky(results: Sequence[CheckResult]) -> list[Finding]:
    found: list[Finding] = []
    for result in results:
        for name in result.flaky:
            path = result.by_test[name].path if name in result.by_test else ""
            found.append(Finding("flaky", path, f"{name} failed, and passed when it was run again", "unproven"))
    return found


def _unmerged_settings(recorded: Recorded | None) -> list[Finding]:
    """A finding for each ignored file that may have affected the checks, since the other runs do not see it."""
    left_out = recorded.left_out if recorded else ()
    return [
        Finding("runner", path, f"{path} was there when the checks passed, but git ignores it", "unproven")
        for path in left_out
        if os.path.basename(path) == "conftest.py"
        or testfiles.configures_checks(path)
        or (testfiles.is_test(path) and not testfiles.is_in_suite(path))
    ]
