"""A program that runs one command, and afterwards ends every process that the command left behind.

On Linux it inherits each orphan of the command, so it also finds a daemon that has cleared its environment and left
the session. Its caller starts it in a new session with the run's tag in its environment, and then:

1. writes one line of JSON, `[argv, env]`, to its stdin;
2. reads the command's output from its stderr, and one line with the exit code from its stdout;
3. closes its stdin, which ends the command and all that it started. The caller's death does the same.
"""

import json
import os
import select
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from meridian.process import tree

_GRACE_SECONDS = 2


class _Command:
    """The running command. It has a process group of its own, so that its `kill 0` reaches nothing else."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._has_exited = False
        self._pid = os.posix_spawn(
            argv[0],
            list(argv),
            env,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)],
            setpgroup=0,
            setsigmask=[],
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGHUP],
        )

    def reap(self) -> None:
        """Collect every dead child, and print the command's exit code if it is among them."""
        with suppress(ChildProcessError, BrokenPipeError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return
                if pid == self._pid:
                    self._has_exited = True
                    code = os.waitstatus_to_exitcode(status)
                    os.write(1, b"%d\n" % (code if code >= 0 else 128 - code))

    def hang_up(self) -> None:
        """Stop the command's shell, which survives TERM, before it can start anything more."""
        if not self._has_exited:
            os.kill(self._pid, signal.SIGHUP)


def main() -> None:
    # A TERM for the whole run must leave this process to finish its work.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    is_subreaper = tree.become_subreaper()
    argv, env = json.loads(sys.stdin.buffer.readline())

    # A handler would not run for a signal that came just before a blocking read. Each one is written to a pipe instead.
    signals, wake_up = os.pipe()
    os.set_blocking(wake_up, False)
    signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    command = _Command(argv, env)
    # Its stdin becomes readable only by being closed.
    while sys.stdin not in select.select([sys.stdin, signals], [], [])[0]:
        os.read(signals, 4096)
        command.reap()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    command.hang_up()
    # A subreaper with no children has no descendants, which spares a scan of every process on the machine.
    if not is_subreaper or tree.reap():
        tree.end(os.environ[tree.TAG], _GRACE_SECONDS, own_children=True, own_session=True)
        tree.reap()


if __name__ == "__main__":
    main()
