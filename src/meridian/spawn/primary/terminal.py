"""Lend the user's terminal to a harness.

As for any spawn, a one-line shell holds the harness's lock and writes its exit code, so both outlive this process.
All three stay in one process group, so that the user's shell suspends and resumes them as one job.
"""

import os
import signal
import termios
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from meridian.process import tree
from meridian.records.folder import Folder
from meridian.spawn.supervisor import wrapper

_WRAPPER = 'trap : INT QUIT HUP TERM; exit_file=$1; shift; "$@" 9>&-; echo $? 1<>"$exit_file"'
_LOCK_DESCRIPTOR = 9
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_CLOSING_SIGNALS = (signal.SIGHUP, signal.SIGTERM)
# Show the cursor, and leave the modes of a full-screen program: its screen, mouse, focus, pasting and keyboard.
_RESET = (
    b"\x1b[?1049l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[<u\x1b[>4m\x1b[m\r\n"
)


class ForegroundHarness:
    """Starts the harness in the user's terminal, and handles the signals that this process gets meanwhile."""

    def __init__(self) -> None:
        self.closed_by: int | None = None
        """The signal that told this process to go, as a closed window does."""
        self._wrapper: psutil.Process | None = None
        self._has_passed_on_signal = False
        self._was_stopped = False
        # The terminal sends these to the harness too. A handler, unlike SIG_IGN, is not inherited.
        for number in _KEYBOARD_SIGNALS:
            signal.signal(number, lambda number, frame: None)
        for number in _CLOSING_SIGNALS:
            signal.signal(number, self._on_close)

    def _on_close(self, number: int, frame: object) -> None:
        self.closed_by = number

    def start(self, argv: Sequence[str], env: Mapping[str, str], folder: Folder, exit_file: Path) -> None:
        lock = wrapper.take_lock(folder, exit_file)
        try:
            os.set_inheritable(lock, True)
            moves = (
                [(os.POSIX_SPAWN_DUP2, lock, _LOCK_DESCRIPTOR), (os.POSIX_SPAWN_CLOSE, lock)]
                if lock != _LOCK_DESCRIPTOR
                else []
            )
            shell = ["/bin/sh", "-c", _WRAPPER, tree.label(env[tree.TAG], "sh"), str(exit_file), *argv]
            pid = os.posix_spawn(shell[0], shell, env, file_actions=moves, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
            self._wrapper = psutil.Process(pid)
        finally:
            os.close(lock)

    def relay_signals(self) -> None:
        """Pass on a signal to close, and suspend this process too if the harness has suspended only itself."""
        with suppress(psutil.Error):
            harness = self._wrapper.children() if self._wrapper else []
            if self.closed_by and harness and not self._has_passed_on_signal:
                self._has_passed_on_signal = True
                harness[0].send_signal(self.closed_by)
            is_stopped = bool(harness) and harness[0].status() == psutil.STATUS_STOPPED
            # Seen only once, it may just be the last of the job to wake up.
            if is_stopped and self._was_stopped:
                self._was_stopped = False
                os.kill(os.getpid(), signal.SIGTSTP)
            else:
                self._was_stopped = is_stopped


@contextmanager
def restored() -> Generator[None, None, None]:
    """Put the terminal's modes back afterwards, since a harness that was killed leaves it in raw mode."""
    modes = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(OSError, termios.error):
            if termios.tcgetattr(0) != modes:
                os.write(1, _RESET)
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)
