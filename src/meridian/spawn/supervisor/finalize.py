"""End a spawn: its report and facts first, then its one verdict."""

from contextlib import suppress

from meridian import secrets
from meridian.errors import MeridianError
from meridian.records import history
from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn.running import messages
from meridian.spawn.supervisor import asked, evidence, fingerprints
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.store.journal import now
from meridian.text import cut_middle

_MASKED = (".jsonl", ".log", ".md", ".diff")
_EXIT_CODES = {None: 0, "setup": 2, "timeout": 3, "cancelled": 130}
# These verdicts also cancel the spawn's children.
_STOPS_CHILDREN = ("cancelled", "timeout", "budget")
# Fields of the spawn's record that a race, a mission or a node may report along with its facts.
_REPORTED = (
    *("model", "harness", "branch", "worktree", "verified", "harness_session_id", "execution_cwd"),
    *("duration_secs", "fell_back"),
)


def finalize(job: Job, verdict: Verdict) -> Spawn | None:
    if verdict.reason in _STOPS_CHILDREN:
        from meridian.spawn.running import control

        control.stop_children(job.project, job.spawn.id)
    if job.state.exam:
        from meridian.spawn.supervisor import examining

        examining.end(job)
    if verdict.reason == "blocked" and job.has_plan:
        asked.keep_limits(job)
    facts = _facts(job)
    try:
        facts = facts.updated(evidence.conclude(job))
    except MeridianError as error:
        unrecorded = f"its change could not be recorded: {error.cause}"
        job.warn(unrecorded)
        if job.state.worktree and not verdict.reason:
            verdict = Verdict("harness_error", f"{unrecorded}. Its files are still in {job.state.worktree.path}")
    warnings = [*job.state.warnings, *facts.warnings, *job.learned.warnings]
    facts = facts.updated(job.learned)._replace(warnings=list(dict.fromkeys(warnings)))
    if job.report and not job.folder.report.exists():
        job.folder.write_report(job.report)
    if job.spawn.task_id:
        _add_proposals(job.folder)
    written = [job.folder.path / name for name in files.names(job.folder.path) if name.endswith(_MASKED)]
    with fingerprints.recognising(() if job.is_first_supervisor else job.state.fingerprints, written):
        for path in written:
            with suppress(OSError):
                secrets.mask_file(path)
        if job.plan.sealed:
            from meridian.spawn.supervisor import sealing

            facts = sealing.seal(job, verdict, facts)
        unknown = {name: value for name, value in facts.other.items() if name not in _REPORTED}
        job.folder.add_facts(facts._replace(other=unknown))
        reported = {name: facts.other[name] for name in _REPORTED if facts.other.get(name) is not None}
        values = _final_values(job, verdict) | reported | {"grade": facts.proof.grade if facts.proof else None}
    history.journal(job.project).append(history.event("finalize", job.spawn.id, **values))
    job.remove_private_files()
    job.folder.phase.unlink(missing_ok=True)
    job.folder.resumes_at.unlink(missing_ok=True)
    return history.get(job.project, job.spawn.id)


def _add_proposals(folder: Folder) -> None:
    """End a task's report with the follow-ups that it proposed, unless an earlier supervisor has done so."""
    proposed, report = files.read_text(folder.proposals), folder.read_report() or ""
    if proposed and not report.endswith(proposed):
        folder.write_report(f"{report.rstrip()}\n\nProposed follow-up tasks:\n{proposed}".lstrip())


def _facts(job: Job) -> Facts:
    state = job.state
    facts = Facts(
        checks=state.checks,
        proof=state.proof,
        exam=state.exam,
        review=state.review,
        attempts=list(state.attempts.values()),
        denials=state.denials,
        harness_exit_code=state.harness_exit_code,
        session_usage=state.session_usage,
        confined=True
        if job.plan.launch.confined and state.turn and not job.plan.remote and not job.quirks.delegates
        else None,
    )
    if job.has_plan:
        lost = messages.close(job.private, set(state.heard))
        facts = facts._replace(undelivered=[messages.as_recorded(message.text) for message in lost])
    return facts


def _final_values(job: Job, verdict: Verdict) -> Json:
    """The values of the `finalize` event."""
    is_judged = not job.plan.checks.is_empty and verdict.reason != "blocked"
    return {
        "status": verdict.status,
        "error": verdict.reason,
        "detail": verdict.detail and cut_middle(secrets.mask(verdict.detail), 800),
        "exit_code": 2 if verdict.could_not_start else _EXIT_CODES.get(verdict.reason, 1),
        "verified": not verdict.reason if is_judged else None,
        "finished_at": now(),
        "duration_secs": round(job.elapsed, 3),
        "harness_session_id": job.state.session,
        **job.usage_fields(),
    }
