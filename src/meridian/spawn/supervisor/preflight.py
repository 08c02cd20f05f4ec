"""Fail a spawn before its agent starts, if one of its checks could not even begin."""

import os
from collections.abc import Mapping

from meridian.records import history
from meridian.records.folder import Folder
from meridian.spawn.hidden_files import HiddenFiles
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store import files
from meridian.text import one_line
from meridian.verify import checks, hidden, preflight


def run(job: Job) -> Verdict | None:
    """A verdict, if the shell cannot find a check's program. Call this once the worktree is set up."""
    if not job.plan.options.preflight:
        return None
    env = checks.environment(job.cwd, job.environment())
    missing = preflight.first_missing(
        job.plan.checks.commands, job.cwd, env, task=_tasks(job), checkout=job.project.checkout
    )
    if not missing:
        return _for_hidden(job, env)
    cause = (
        f"the check `{one_line(missing.check, 120)}` cannot start, since the shell does not find "
        f"`{one_line(missing.program, 120)}`. No agent was run."
    )
    override = "set `preflight = false` in the plan" if job.spawn.mission_id else "add --no-preflight"
    return Verdict("setup", f"{cause} {_remedy(job, missing)}; or {override} if the agent is to provide it.")


def _for_hidden(job: Job, env: Mapping[str, str]) -> Verdict | None:
    """As `run`, for the hidden checks. The program's name goes only to their log."""
    if not job.plan.checks.hidden:
        return None
    commands = [*job.plan.checks.commands, *job.plan.checks.hidden]
    missing = preflight.first_missing(commands, job.cwd, env, task=_tasks(job), checkout=job.project.checkout)
    if not missing:
        return None
    cause = f"`{missing.check}` cannot start, since the shell does not find `{missing.program}`"
    hidden.note(HiddenFiles.of(job.plan.process_tag).log, f"{cause}. {_remedy(job, missing)}")
    detail = "a hidden check cannot start, since the shell does not find its program. No agent was run."
    return Verdict("setup", f"{detail} `meridian spawn checks {job.spawn.id} --hidden` names it.")


def _tasks(job: Job) -> str:
    """The spawn's task, and those of the spawns that it continues."""
    tasks = [files.read_text(job.private.prompt) or ""]
    later = job.spawn
    while (earlier := history.get(job.project, later.continues or "")) and earlier.number < later.number:
        tasks.append(files.read_text(Folder.of(job.project, earlier.id).prompt) or "")
        later = earlier
    return "\n".join(tasks)


def _remedy(job: Job, missing: preflight.Missing) -> str:
    if job.state.worktree and missing.path:
        in_checkout = os.path.join(job.plan.launch.cwd, os.path.relpath(missing.path, job.cwd))
        if os.path.exists(in_checkout):
            return "Only your checkout has it: bring it with `copy` or `setup` under [worktree] in config"
    return "Install it, or correct the check"
