"""After a sync has moved the work: decide whether its agent is needed."""

from meridian.records.facts import Facts
from meridian.records.folder import Folder
from meridian.spawn import prompt, sync
from meridian.spawn.supervisor import verify
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict


def what_to_mend(job: Job) -> str | Verdict:
    """What to tell the agent, or the verdict if there is nothing for it to do."""
    earlier = Folder.of(job.project, job.spawn.continues or "")
    if job.state.conflicts:
        return sync.about_conflicts(job.state.conflicts, earlier.facts().head or "HEAD")
    if job.plan.remote:
        return "There was no conflict. If a check fails now, fix the cause. Otherwise change nothing."
    judgement = verify.check(job)
    if judgement.verdict.reason:
        return job.interruption() or judgement.feedback or judgement.verdict
    job.report = prompt.join(earlier.read_report(), "Brought up to date without a conflict; no agent was needed.")
    job.learned = job.learned.updated(Facts(session_usage=job.plan.earlier_usage))
    return Verdict()
