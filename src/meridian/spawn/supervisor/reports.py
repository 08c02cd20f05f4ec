"""Keep a spawn's report whole over several turns.

An agent that is sent back to mend something often says only "Fixed it". So the report so far goes before that reply.
"""

from meridian import secrets
from meridian.records import history
from meridian.records.folder import Folder
from meridian.spawn import prompt
from meridian.spawn.output.turns import Turn
from meridian.spawn.supervisor import memo
from meridian.spawn.supervisor.job import Job

# After these failures, the agent had finished and reported its work, and the work was turned down.
_TURNED_DOWN = ("checks", "proof", "review", "conflict")


def latest(job: Job) -> str:
    """The report as it stands: the one that the agent wrote with `report create`, or else its last words."""
    return job.folder.read_report() or job.report or ""


def keep(job: Job) -> None:
    """Store the report so far, so that the next turn's reply is added below it."""
    if report := latest(job):
        job.record(memo.ReportKept(job.state.turn_number + 1, secrets.mask(report)))


def inherit(job: Job) -> None:
    """Start this spawn's report with the earlier spawn's, if it syncs that work or the work was turned down."""
    earlier = history.get(job.project, job.spawn.continues) if job.spawn.continues else None
    goes_on = earlier and (earlier.error in _TURNED_DOWN or job.plan.isolation.sync_onto)
    if earlier and goes_on and (report := Folder.of(job.project, earlier.id).read_report()):
        job.record(memo.ReportKept(job.state.turn_number + 1, report))


def take(job: Job, turn: Turn, said: str | None) -> None:
    """Make the report from what the agent said or wrote in a turn. Doing it twice changes nothing."""
    kept = job.state.kept_reports.get(turn.number, "")
    job.report = _appended(kept, said or "") or job.report
    if kept and (written := job.folder.read_report()):
        job.folder.write_report(_appended(kept, written))


def _appended(kept: str, new: str) -> str:
    """The new words after the kept ones, without saying either twice."""
    if new.strip().startswith(kept.strip()):
        return prompt.join(new)
    if f"\n\n{kept.strip()}".endswith(f"\n\n{new.strip()}"):
        return prompt.join(kept)
    return prompt.join(kept, new)
