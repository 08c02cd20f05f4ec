"""Run the real `go` or `cargo` in place of a shim, and pass its output on."""

from __future__ import annotations

import os
import select
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

STDOUT, STDERR = 1, 2
_POLL_SECONDS = 0.1


def unobserved(argv: Sequence[str]) -> int:
    return _exit_code(subprocess.call(argv, close_fds=False))


def output_of(argv: Sequence[str]) -> str:
    return os.fsdecode(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout)


def follow(argv: Sequence[str], on_line: Callable[[int, str], None], *, merged: bool = False) -> int:
    """Run a program, call `on_line` with each line and its stream, and return the exit code.

    With `merged`, both streams arrive in their true order as STDOUT. Descriptors stay open for make's job server.
    """
    errors = subprocess.STDOUT if merged else subprocess.PIPE
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, close_fds=False) as process:
        streams = {pipe.fileno(): stream for stream, pipe in enumerate((process.stdout, process.stderr), 1) if pipe}
        partial = dict.fromkeys(streams, b"")
        watched = list(streams)
        has_exited = False
        # A server that a test left behind may keep a pipe open, so the last read is the first after the exit.
        while watched and not has_exited:
            has_exited = process.poll() is not None
            for pipe in select.select(watched, [], [], 0 if has_exited else _POLL_SECONDS)[0]:
                data = os.read(pipe, 1 << 20)
                if not data:
                    watched.remove(pipe)
                *lines, partial[pipe] = (partial[pipe] + data).split(b"\n")
                for line in lines:
                    on_line(streams[pipe], line.decode("utf-8", "surrogateescape") + "\n")
        for pipe, rest in partial.items():
            if rest:
                on_line(streams[pipe], rest.decode("utf-8", "surrogateescape"))
    return _exit_code(process.returncode)


def show(stream: int, text: str) -> None:
    """Print text. If its reader has gone, as `head` does, the tests still run to their end."""
    data = text.encode("utf-8", "surrogateescape")
    with suppress(OSError):
        while data:
            data = data[os.write(stream, data) :]


def _exit_code(status: int) -> int:
    return status if status >= 0 else 128 - status
