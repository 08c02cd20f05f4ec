"""Run a spawn's set-up commands and checks, in its folder and within its limits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from meridian.spawn.supervisor.job import Job

if TYPE_CHECKING:
    from meridian.verify.checks import CheckResult


def run(job: Job, commands: Sequence[str]) -> "list[CheckResult]":
    from meridian.verify import checks

    return checks.run(
        commands,
        job.cwd,
        limit=job.plan.checks.limit,
        env=job.environment(),
        sandboxed=job.plan.checks.sandboxed,
        log=job.folder.path / "checks.log",
        keep_going=lambda: not job.interruption(),
        byproducts=job.byproducts,
    )
