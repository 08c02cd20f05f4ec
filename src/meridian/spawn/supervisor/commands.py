"""Run a spawn's set-up commands and checks, in its folder and within its limits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from meridian.spawn.supervisor.job import Job

if TYPE_CHECKING:
    from meridian.verify.checks import CheckResult, Watch


def reproduce_environments(job: Job) -> None:
    """Copy the user's environments into the spawn's worktree, or update them, unless `[worktree] setup` is set."""
    if not job.state.worktree or job.plan.isolation.setup:
        return
    from meridian.verify import environments

    checks, log = job.plan.checks, job.folder.path / "checks.log"
    terms = environments.Terms(
        checks.commands, job.environment(), checks.limit, checks.sandboxed, log, lambda: not job.interruption()
    )
    for warning in environments.reproduce(job.cwd, terms):
        job.warn(warning)


def run(job: Job, commands: Sequence[str], watch: "Watch" = "off") -> "list[CheckResult]":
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
        project=job.project,
        watch=watch,
    )
