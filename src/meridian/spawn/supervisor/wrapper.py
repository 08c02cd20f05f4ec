"""Start a harness so that neither its life nor its result depends on the supervisor.

A one-line shell holds the harness's lock and writes its exit code to a file. The lock and the ticket for a slot are
that shell's stdout and stderr, which the redirections keep from the harness.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from meridian.records.folder import Folder
from meridian.store import locks

_WRAPPER = 'o=$1 e=$2 x=$3; shift 3; exec 9<>"$x"; "$@" 9>&- >>"$o" 2>>"$e"; echo $? >&9'


def start(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    stdin: int,
    folder: Folder,
    exit_file: Path,
    ticket: int | None,
) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        stack.callback(os.close, stdin)
        # Room for the exit code is taken now, in case the disk is full by then.
        exit_file.write_text("    ")
        # A reader that is probing the lock holds it for an instant.
        while (lock := locks.try_lock(folder.harness_lock)) is None:
            locks.await_release(folder.harness_lock)
        stack.callback(os.close, lock)
        return subprocess.Popen(
            ["/bin/sh", "-c", _WRAPPER, "meridian-harness", folder.output, folder.stderr, exit_file, *argv],
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=lock,
            stderr=subprocess.DEVNULL if ticket is None else ticket,
            start_new_session=True,
        )
