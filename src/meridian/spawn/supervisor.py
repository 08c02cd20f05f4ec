"""The small process that sees one spawn through to its verdict. It is replaceable: see `reconcile`."""

import errno
import os
import signal
import sys

from meridian.errors import MeridianError, from_os_error
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.spawn import attempts, queueing
from meridian.spawn.finalize import finalize
from meridian.spawn.job import Job, Verdict
from meridian.store.project import find_project

_LOCK, _TICKET = 3, 4
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def supervise(job: Job) -> Spawn | None:
    if job.memo.get("interactive"):
        from meridian.spawn.primary import follow

        return follow.adopt(job)
    try:
        verdict = attempts.carry_out(job)
    except MeridianError as error:
        verdict = Verdict("harness_error", str(error), could_not_start="turn" not in job.memo)
    except OSError as error:
        # With a harness under way, as on a full disk, a successor can still save its work.
        if "turn" in job.memo and error.errno in _NO_ROOM:
            raise
        verdict = Verdict("harness_error", from_os_error(error).cause, could_not_start="turn" not in job.memo)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        verdict = Verdict("harness_error", f"internal fault: {error!r}; see supervisor.log")
    if verdict.reason:
        job.end_processes()
    queueing.free_slot(job)
    return finalize(job, verdict)


def main(mode: str, spawn_id: str, mark: str, descriptors: str) -> None:
    for descriptor in (_LOCK, _TICKET)[: int(descriptors)]:
        os.set_inheritable(descriptor, False)
    # Whatever the caller ignored would otherwise be ignored by the harness and by all that it runs.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    project = find_project()
    if not (spawn := history.get(project, spawn_id)) or spawn.done:
        return
    job = Job(project, spawn, mark, first=mode == "start", ticket=_TICKET if descriptors == "2" else None)
    ended = supervise(job)
    os.close(_LOCK)
    if ended:
        from meridian.spawn import afterwards

        afterwards.run(project, job.plan, ended)


if __name__ == "__main__":
    main(*sys.argv[1:])
