"""Catch the signals that mean that the person has gone, so that their turn can be cancelled before we exit."""

import asyncio
import signal
from collections.abc import Callable


def on_signal(leave: Callable[[], object]) -> None:
    """Call `leave` in the running event loop on SIGHUP or SIGTERM.

    This handler outlives the loop, unlike the loop's own, because a closed terminal sends SIGHUP more than once.
    """
    loop = asyncio.get_running_loop()

    def handle(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(leave)

    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, handle)
