"""When to repeat a request, and how long to wait first."""

import random
import time
from collections.abc import Callable
from time import sleep
from typing import Protocol, TypeVar

from meridian.llm.failures import Interrupted, Refusal
from meridian.llm.providers import Provider
from meridian.llm.types import ModelError, Notify
from meridian.text import duration

T = TypeVar("T")
OnThrottled = Callable[[float], None]
"""Is told how many seconds the client is about to sleep for a rate limit."""
_LONGEST_PAUSE = 300
_LONGEST_GUESS = 30
_RATE_WINDOW = 65
"""Rate limits count by the minute, so one has passed after this many seconds."""


class Caller(Protocol):
    """Whom a request goes to, and whom to tell of a wait."""

    provider: Provider
    notify: Notify
    on_throttled: OnThrottled | None


def repeating(caller: Caller, attempt: Callable[[], T]) -> T:
    """Call `attempt`, and after a temporary failure wait and call it again."""
    retries_done = 0
    throttled_for = 0.0
    while True:
        try:
            return attempt()
        except (Refusal, Interrupted) as error:
            retries_left = _allowed(error, caller.provider.entry.retries) - retries_done
            if retries_left <= 0:
                raise
            seconds = _pause(error, retries_done)
            if error.reason == "quota" and retries_left == 1 and _requested_wait(error) is None:
                seconds = max(seconds, _RATE_WINDOW - throttled_for)
            caller.notify(f"{error.cause}; trying again in {duration(seconds)}")
            if error.reason == "quota":
                throttled_for += seconds
                if caller.on_throttled:
                    caller.on_throttled(seconds)
        sleep(seconds)
        retries_done += 1


def _allowed(error: Refusal | Interrupted, configured: int) -> int:
    """How often a request may be repeated after this error."""
    if isinstance(error, Refusal):
        return configured if error.is_temporary else 0
    return min(configured, error.retries or configured)


def _requested_wait(error: Refusal | Interrupted) -> float | None:
    return error.retry_after if isinstance(error, Refusal) else None


def _pause(error: Refusal | Interrupted, retries_done: int) -> float:
    """The seconds to wait before the next try. Raises the error if the server names a time that is too far off."""
    requested = _requested_wait(error)
    named = requested or (error.resets_at or 0) - time.time()
    if named > _LONGEST_PAUSE:
        cause = f"{error.cause} (it asks for a wait of {duration(named)})"
        raise ModelError(error.reason, cause, error.next_step, error.resets_at)
    if requested is not None:
        return requested
    guess = 2 * 3**retries_done if error.reason == "quota" else 0.5 * 2**retries_done
    # The jitter keeps parallel spawns from all coming back at once.
    return max(min(guess, _LONGEST_GUESS) * random.uniform(1, 1.25), named)
