"""The wait before an agent starts: for the spawns that it comes after, then for a slot."""

import os
import time

from meridian.records import history
from meridian.spawn.running import waiting
from meridian.spawn.starting import slots
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict

_LOOK_AGAIN = 0.15


def await_dependencies(job: Job) -> Verdict | None:
    """Wait for the spawns of `--after`. Returns a verdict if this one must not start."""
    pending = list(history.get_many(job.project, job.plan.after).values())
    while pending:
        if stop := job.interruption():
            return stop
        pending = waiting.wait(job.project, pending, 0.25, any_one=True)
        for spawn in pending:
            if spawn.done and spawn.status != "succeeded":
                ending = "was cancelled" if spawn.status == "cancelled" else "failed"
                return Verdict("cancelled", f"it was to run after {spawn.id}, which {ending}")
        pending = [spawn for spawn in pending if not spawn.done]
    return None


def await_slot(job: Job) -> Verdict | None:
    """Wait for a slot of the current model. Returns a verdict if the spawn must stop first."""
    if job.target.slots and job.ticket is None:
        job.ticket = slots.take_ticket(job.plan, job.target)
    while True:
        if stop := job.interruption() or job.over_budget():
            return stop
        if slots.claim(job.plan, job.target):
            return None
        time.sleep(_LOOK_AGAIN)


def free_slot(job: Job) -> None:
    if job.ticket is not None:
        os.close(job.ticket)
        job.ticket = None
