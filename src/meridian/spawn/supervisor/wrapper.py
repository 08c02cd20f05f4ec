"""Start a harness so that neither its life nor its result depends on the supervisor.

A one-line shell holds the harness's lock and writes its exit code to a file. The lock and the ticket for a slot are
that shell's stdout and stderr, which the redirections keep from the harness.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from meridian.process import tree
from meridian.records.folder import Folder
from meridian.spawn.supervisor.job import Job
from meridian.store import locks

_WRAPPER = 'o=$1 e=$2 x=$3; shift 3; exec 9<>"$x"; "$@" 9>&- >>"$o" 2>>"$e"; echo $? >&9'
# With no subreaper, only the wrapper's session leads to a stray whose mark cannot be read. So the wrapper frees its
# locks and stays until a supervisor ends it with the rest; if none comes, it ends its own process group.
_STAY = "; exec <&- >&- 2>&- 9>&-; command -p sleep 5; kill -s KILL 0"


def start(
    job: Job, argv: Sequence[str], env: Mapping[str, str], stdin: int, exit_file: Path
) -> subprocess.Popen[bytes]:
    script, name = _WRAPPER + _STAY * (not job.is_subreaper), tree.label(job.plan.mark, "sh")
    with ExitStack() as stack:
        stack.callback(os.close, stdin)
        lock = take_lock(job.folder, exit_file)
        stack.callback(os.close, lock)
        return subprocess.Popen(
            ["/bin/sh", "-c", script, name, job.folder.output, job.folder.stderr, exit_file, *argv],
            cwd=job.cwd,
            env=env,
            stdin=stdin,
            stdout=lock,
            stderr=subprocess.DEVNULL if job.ticket is None else job.ticket,
            start_new_session=True,
        )


def take_lock(folder: Folder, exit_file: Path) -> int:
    """The harness's lock, for a wrapper to hold. Room for the exit code is taken too, in case the disk fills."""
    exit_file.write_text("    ")
    # A reader that is probing the lock holds it for an instant.
    while (lock := locks.try_lock(folder.harness_lock)) is None:
        locks.await_release(folder.harness_lock)
    return lock
