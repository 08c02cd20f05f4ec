"""Start a harness so that neither its life nor its result depends on the supervisor.

A one-line shell holds the harness's lock and writes its exit code to a file. The lock and the ticket for a slot are
that shell's stdout and stderr, which the redirections keep from the harness.
"""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from meridian.process import tree
from meridian.process.programs import which
from meridian.records.folder import Folder
from meridian.spawn.supervisor.job import Job
from meridian.store import files, locks

if TYPE_CHECKING:
    from meridian.process.sandbox import Policy

# Its arguments are the files for stdout, stderr and the exit code, and then the command.
_WRAPPER = 'o=$1 e=$2 x=$3; shift 3; exec 9<>"$x"; "$@" 9>&- >>"$o" 2>>"$e"; echo $? >&9'
_NOTE_PID = ("/bin/sh", "-c", 'echo $$ >"$1"; shift; exec "$@"', "sh")
# With no subreaper, only the wrapper's session leads to a stray whose tag cannot be read. So the wrapper frees its
# locks and stays until a supervisor ends it with the rest; if none comes, it ends its own process group.
_STAY = "; exec <&- >&- 2>&- 9>&-; command -p sleep 5; kill -s KILL 0"


def start(
    job: Job, argv: Sequence[str], env: Mapping[str, str], stdin: int, exit_file: Path, policy: "Policy | None"
) -> subprocess.Popen[bytes]:
    """Start the harness under its wrapper, and in the sandbox if there is a policy. This closes `stdin`."""
    script = _WRAPPER if job.is_subreaper else _WRAPPER + _STAY
    name = tree.label(job.plan.process_tag, "sh")
    with ExitStack() as stack:
        stack.callback(os.close, stdin)
        lock = take_lock(job.folder, exit_file)
        stack.callback(os.close, lock)
        _pid_file(job).unlink(missing_ok=True)
        # A worktree's PATH leads into its copy of the user's virtualenv, which the agent can write.
        program = which(argv[0]) if job.state.worktree and "/" not in argv[0] else None
        argv, enter = [program or argv[0], *argv[1:]], None
        if policy:
            env = {**env, "MERIDIAN_PATH": env.get("PATH", os.defpath)}  # For a harness whose shell resets PATH.
            argv, enter = _sandboxed(argv, policy, [job.folder.output, job.folder.stderr, exit_file, _pid_file(job)])
        harness = [*_NOTE_PID, _pid_file(job), *argv]
        return subprocess.Popen(
            ["/bin/sh", "-c", script, name, job.folder.output, job.folder.stderr, exit_file, *harness],
            cwd=job.cwd,
            env=env,
            stdin=stdin,
            stdout=lock,
            stderr=subprocess.DEVNULL if job.ticket is None else job.ticket,
            start_new_session=True,
            preexec_fn=enter,
        )


def _sandboxed(
    argv: Sequence[str], policy: "Policy", own_files: Sequence[Path]
) -> tuple[Sequence[str], Callable[[], None] | None]:
    """The harness's command line, and a function for the wrapper's process to call first, or None.

    If there is a function, it enters the sandbox. Otherwise the command line does.
    """
    from meridian.process import sandbox

    for path in own_files:
        path.touch()
    # A wrapper that is in the sandbox itself must be able to write its files.
    enter = sandbox.entrance(argv, policy._replace(writable=[*policy.writable, *map(str, own_files)]))
    return (argv, enter) if enter else (sandbox.wrap(argv, policy), None)


def harness_survives(job: Job) -> bool:
    """Whether the harness of a killed wrapper still runs. What it left in the background does not count."""
    pid = (files.read_text(_pid_file(job)) or "").strip()
    return any(pid in ("", str(process.pid)) for process in tree.members(job.plan.process_tag))


def _pid_file(job: Job) -> Path:
    if job.plan.launch.confined and not job.quirks.delegates:
        from meridian.verify import confinement

        return confinement.scratch_folder(job.plan.process_tag) / "harness.pid"
    return job.private.path / "harness.pid"


def take_lock(folder: Folder, exit_file: Path) -> int:
    """Take the harness's lock, for a wrapper to hold, and reserve room for the exit code in case the disk fills."""
    exit_file.write_text("    ")
    # A reader that is probing the lock holds it for an instant.
    while (lock := locks.try_lock(folder.harness_lock)) is None:
        locks.await_release(folder.harness_lock)
    return lock
