"""Record a primary session and run its harness in the foreground."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.records import history, sessions
from meridian.records.sessions import Session
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn.admission.compose import Admitted
from meridian.spawn.primary import follow, prepare, terminal
from meridian.spawn.starting import environment, launch
from meridian.spawn.supervisor.job import Job
from meridian.store.project import Project


class Ended(NamedTuple):
    spawn: Spawn
    exit_code: int
    """For the user's shell."""


def run(project: Project, admitted: Admitted, before: Spawn | None) -> Ended:
    """Run the session until the person leaves it. `before` is the spawn that it continues or forks."""
    become_supervisor(project)
    harness = terminal.ForegroundHarness()
    with ExitStack() as held:
        recorded = _record(project, admitted, before, held)
        job = Job(project, recorded.spawn, recorded.plan.process_tag, first=True)
        with terminal.restored():
            follow.begin(job)
            open_harness(job, admitted.system, harness)
            verdict = follow.wait_for_end(job, harness)
        spawn = follow.conclude(job, verdict)
    if harness.closed_by:
        return Ended(spawn, 128 + harness.closed_by)
    code = job.learned.harness_exit_code if verdict.reason == "harness_error" else spawn.exit_code
    return Ended(spawn, 1 if code is None else code)


def become_supervisor(project: Project) -> None:
    """Give this process a supervisor's environment."""
    env = environment.for_supervisor(project)
    os.environ.clear()
    os.environ.update(env)


def _record(project: Project, admitted: Admitted, before: Spawn | None, held: ExitStack) -> launch.Recorded:
    session = _open_session(project, admitted, before)
    planned = admitted.plan._replace(env={**admitted.plan.env, "MERIDIAN_CHAT_ID": session.chat_id})
    record = admitted.record | {"chat_id": session.chat_id, "launch_mode": "foreground"}
    try:
        recorded = launch.record(project, admitted._replace(plan=planned, record=record), held)
    except (MeridianError, OSError):
        with suppress(OSError):
            sessions.stop(project, session)
        raise
    assert isinstance(recorded, launch.Recorded)
    if work_id := recorded.spawn.work_id:
        sessions.update(project, session, active_work_id=work_id)
    return recorded


def _open_session(project: Project, admitted: Admitted, before: Spawn | None) -> Session:
    record, params = admitted.record, admitted.params
    values: Json = {name: record[name] for name in ("harness", "model", "agent", "execution_cwd", "harness_session_id")}
    values |= {
        "agent_path": params["agent_path"],
        "skills": list(params["skill_paths"]),
        "skill_paths": list(params["skill_paths"].values()),
    }
    earlier = sessions.get(project, before.chat_id or "") if before and before.kind == "primary" else None
    if earlier and not params["forked_from"]:
        return sessions.resume(project, earlier, forked_from_chat_id=earlier.forked_from_chat_id, **values)
    return sessions.start(project, forked_from_chat_id=earlier.chat_id if earlier else None, **values)


def open_harness(job: Job, system: str, harness: terminal.ForegroundHarness) -> None:
    """Start a vendor's program in the terminal, and save the locator by which its transcripts are found."""
    locator = prepare.locator(job.project, job.plan)._replace(cwd=str(job.cwd))
    locator.save()
    command = prepare.command(job.plan, system, locator)
    if locator.session:
        history.update(job.project, job.spawn.id, harness_session_id=locator.session)
    run_in_terminal(job, command.argv, dict(command.env), harness)


def run_in_terminal(job: Job, argv: Sequence[str], env: dict[str, str], harness: terminal.ForegroundHarness) -> None:
    os.chdir(job.cwd)
    harness.start(argv, job.environment(env), job.folder, follow.exit_file(job))
