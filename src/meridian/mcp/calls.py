"""Run an operation for a client without holding up its other calls."""

import math
import time
from collections.abc import Callable, Coroutine

import anyio.from_thread

from meridian import secrets
from meridian.errors import explained
from meridian.records.spawn import Spawn
from meridian.text import encode

Progress = Callable[[float, float | None, str], Coroutine[object, object, None]]

_PROGRESS_SECONDS = 2


def explain(error: Exception) -> str:
    """The cause and the next step, as the command line gives them."""
    return encode(secrets.mask(f"error: {explained(error)}")).decode()


class Reporter:
    """Sends a wait's progress to the client, and raises once the client cancels. The wait calls it at each poll."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._started, self._reported = time.monotonic(), -math.inf

    def __call__(self, spawns: list[Spawn]) -> None:
        anyio.from_thread.check_cancelled()
        # Progress must rise with each message, which a count of finished spawns would not.
        elapsed = time.monotonic() - self._started
        if elapsed - self._reported >= _PROGRESS_SECONDS:
            self._reported = elapsed
            message = ", ".join(f"{spawn.id} {spawn.status}" for spawn in spawns[:20])
            anyio.from_thread.run(self._progress, round(elapsed, 1), None, message)
