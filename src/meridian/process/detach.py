"""Start a process that outlives its caller and inherits only the environment and descriptors that it is given."""

import fcntl
import os
from collections.abc import Mapping, Sequence
from pathlib import Path


def detach(argv: Sequence[str], env: Mapping[str, str], log: Path, descriptors: Sequence[int] = ()) -> None:
    """Run `argv` in a session of its own, with stderr going to `log` and `descriptors` as numbers 3, 4 and so on.

    The second fork matters: some harnesses kill every process that still descends from their shell tool.
    """
    null = os.open(os.devnull, os.O_RDWR)
    errors = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600)
    wait_end, signal_end = os.pipe()
    try:
        if child := os.fork():
            os.close(signal_end)
            # Wait for the program to start. Until then it has the caller's tag, and could be ended with the caller.
            os.read(wait_end, 1)
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                _exec(argv, env, [null, null, errors, *descriptors, signal_end])
        finally:
            os._exit(0)
    except ChildProcessError:
        pass  # The caller ignores SIGCHLD, so the child was collected for us.
    finally:
        for descriptor in (null, errors, wait_end):
            os.close(descriptor)


def _exec(argv: Sequence[str], env: Mapping[str, str], descriptors: list[int]) -> None:
    """Replace this process by `argv`, with `descriptors` as numbers 0, 1 and so on. The last closes as it starts."""
    # Copies above the target numbers come first, so that no descriptor is overwritten before its turn.
    copies = [fcntl.fcntl(each, fcntl.F_DUPFD, len(descriptors)) for each in descriptors]
    for number, copy in enumerate(copies):
        os.dup2(copy, number)
    os.set_inheritable(len(descriptors) - 1, False)
    os.closerange(len(descriptors), max(map(int, os.listdir("/dev/fd"))) + 1)
    os.chdir("/")
    os.execve(argv[0], list(argv), env)
