"""Call a function at intervals during a long wait, to show that the process is alive."""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager


@contextmanager
def reminders(remind: Callable[[], None], first: float) -> Generator[None, None, None]:
    """Call `remind` once the block has taken `first` seconds, and then every minute."""
    over = threading.Event()

    def repeat() -> None:
        pause = first
        while not over.wait(pause):
            remind()
            pause = 60

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
