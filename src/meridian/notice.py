"""Warnings and progress. They go to stderr, so that stdout stays a command's one result."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager

from meridian.text import printable

listeners: list[Callable[[str], None]] = []
"""Each is told of every warning too. A server passes them on to its client this way."""


def warn(message: str) -> None:
    for listener in listeners:
        listener(message)
    print(f"warning: {printable(message)}", file=sys.stderr)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float, *, wanted: bool = True) -> Generator[Callable[[float], None], None, None]:
    """Show a progress bar for a block, which gets a function to call with how much is done.

    The bar is drawn only on a terminal, since an agent would pay for each redraw.
    """
    if not (wanted and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)
