"""The supervisor: the small process that runs one spawn to its verdict. `reconcile` replaces one that dies."""

import errno
import os
import signal
import sys

from meridian.errors import MeridianError, from_os_error
from meridian.process import programs
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.spawn.plan import SpawnPlan
from meridian.spawn.supervisor import attempts, feed, queueing
from meridian.spawn.supervisor.finalize import finalize
from meridian.spawn.supervisor.job import Job
from meridian.spawn.supervisor.verdict import Verdict
from meridian.store.project import Project, find_project

# The descriptors that the launcher hands over: the spawn's lock, and its ticket for a slot if it has one.
_LOCK, _TICKET = 3, 4
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def supervise(job: Job) -> Spawn | None:
    """See the spawn through to its verdict, and return its record; None if that was deleted."""
    if job.state.interactive:
        from meridian.spawn.primary import follow

        return follow.adopt(job)
    verdict = _verdict(job)
    job.leave_if_moved()
    if verdict.reason or job.is_erased:
        job.end_processes()
        feed.end_stray(job)
    queueing.free_slot(job)
    if job.is_erased:
        job.remove_private_files()
        return None
    return finalize(job, verdict)


def _verdict(job: Job) -> Verdict:
    """Do the work. An error fails the spawn, unless a successor could still judge what its harness has done."""
    installed = _install_time()
    try:
        return attempts.carry_out(job)
    except MeridianError as error:
        return Verdict("harness_error", str(error), could_not_start=not job.state.turn)
    except OSError as error:
        if job.state.turn and error.errno in _NO_ROOM:
            raise
        return Verdict("harness_error", from_os_error(error).cause, could_not_start=not job.state.turn)
    except Exception as error:
        # After an upgrade, the modules that are imported late no longer fit those that are loaded.
        if job.state.turn and _install_time() != installed:
            raise
        sys.excepthook(type(error), error, error.__traceback__)
        return Verdict("harness_error", f"internal fault: {error!r}; see supervisor.log")


def _install_time() -> int | None:
    """When this file was last written; None if it has been removed."""
    try:
        return os.stat(__file__).st_ctime_ns
    except OSError:
        return None


def main(mode: str, spawn_id: str, process_tag: str, descriptors: str) -> None:
    """`mode` is `start` or `adopt`, and `descriptors` is how many were handed over."""
    for descriptor in (_LOCK, _TICKET)[: int(descriptors)]:
        os.set_inheritable(descriptor, False)
    # The harness would otherwise inherit the signals that the caller ignored or blocked.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    project = find_project()
    spawn = history.get(project, spawn_id)
    if not spawn or spawn.done:
        return
    job = Job(
        project, spawn, process_tag, first=mode == "start", lock=_LOCK, ticket=_TICKET if descriptors == "2" else None
    )
    if job.plan.options.confine:
        programs.distrust(job.plan.launch.cwd)
    ended = supervise(job)
    os.close(_LOCK)
    if ended:
        afterwards(project, job.plan, ended)


def afterwards(project: Project, plan: SpawnPlan, spawn: Spawn) -> None:
    """Do the slow work that follows a verdict. The spawn's lock is free by now, so nobody waits for it."""
    history.catch_up(project)
    if plan.notices.hooks:
        from meridian.spawn.supervisor import hooks

        hooks.ended(project, plan.notices, spawn)
    if plan.notices.trace_to:
        from meridian.spawn.supervisor import tracing

        tracing.export(project, plan, spawn)
    # A mission is remembered once, through its conductor, and not for each task.
    # Work that the forge asked for is not remembered at all: its task would bring strangers' words to other agents.
    if spawn.verified and spawn.status == "succeeded" and not (spawn.task_id or plan.withheld):
        from meridian.search.memory import episodes

        episodes.record(project, spawn)


if __name__ == "__main__":
    main(*sys.argv[1:])
