"""Run a blocking function from a server's event loop."""

import math
from collections.abc import Callable
from typing import TypeVar

import anyio
import anyio.to_thread

T = TypeVar("T")


async def in_thread(function: Callable[[], T]) -> T:
    """Run a function in a thread, with no limit on how many run at once.

    With anyio's usual limit, forty waits would hold every thread and keep out the cancel that ends them.
    """
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(math.inf))
