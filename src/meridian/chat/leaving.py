"""Notice that the person has gone, and live long enough to cancel the turn that waits for them."""

import asyncio
import signal
from collections.abc import Callable


def on_signal(leave: Callable[[], object]) -> None:
    """Call `leave` in the running event loop on SIGHUP or SIGTERM.

    A closed terminal sends SIGHUP more than once. The loop's own handlers end with the loop, so the next would kill us.
    """
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(leave)

    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, handle)
