"""Where one run of a harness stands and what it has used, worked out from its events."""

import time
from typing import assert_never

from meridian.harness import events
from meridian.harness.meter import Meter
from meridian.shapes import Json

SIGNALLED = range(129, 193)
"""The exit codes that a shell gives for a death by signal."""
LONG_PAUSE = 15.0
"""Under `--wait-quota`, a harness that would sleep for more seconds than this is stopped, and its spawn waits."""
_MOST_DENIALS = 20
# A few refusals are ordinary throttling. Left alone, some harnesses would go on asking for many minutes.
_MOST_THROTTLES = 3


def _is_usable(session: str) -> bool:
    """Whether a session id is safe to put into the journal and onto a command line."""
    return 0 < len(session) <= 500 and session.isprintable() and not session.startswith("-")


class Progress:
    def __init__(self) -> None:
        self.session: str | None = None
        self.said: str | None = None
        self.finished = False
        self.failure: events.Failed | None = None
        self.acted = False
        """Whether it has called a tool."""
        self.background = 0
        """How many of its commands still run in the background."""
        self.denials: list[str] = []
        self.heard: set[str] = set()
        self.facts: Json = {}
        """What one of our own programs has reported for the record."""
        self.meter = Meter()
        self.setback: events.Failed | None = None
        """A failure from which the harness may yet recover."""
        self.resets_at: float | None = None
        """When its spent quota resets, if it has said so since the model last replied."""
        self.pause = 0.0
        """How many seconds it said that it would sleep for a rate limit, since the model last replied."""
        self.paused_at = 0.0
        self.waits_until: float | None = None
        """For a spawn on a node: the end of the wait for a quota that it is in."""
        self._recovered = False
        """Whether a turn has begun after a failure."""
        self._stopped = False
        self._called = False
        """Whether it has called a tool in this turn."""
        self.throttled: events.Throttled | None = None
        """The latest refusal for a rate limit, with their number, since the model last replied."""

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.Said | events.Called):
            self.resets_at, self.pause, self.throttled = None, 0, None
        match event:
            case events.Session():
                if _is_usable(event.id):
                    self.session = event.id
            case events.Said():
                if event.text.strip():
                    self.said = event.text
            case events.Called() | events.Returned():
                self.acted = self._called = True
            case events.Denied():
                self.denials = list(dict.fromkeys([*self.denials, event.text]))[:_MOST_DENIALS]
            case events.Heard():
                self.heard.add(event.id)
            case events.Used():
                self.meter.count(event)
                if event.scope == "call":
                    self.throttled = None
            case events.Busy():
                self.background = event.commands
            case events.Working():
                if self.failure or self.setback:
                    self._recovered = True
                self.finished = self._stopped = self._called = False
                self.failure = self.setback = None
            case events.Finished():
                self.finished = True
                self.failure = None
                self.said = event.report or self.said
            case events.Stopped():
                self.finished = not (self._called or self.failure)
                self._stopped = True
            case events.Failed():
                self.finished = self._stopped = False
                self.failure = None if event.recoverable else event
                self.setback = event if event.recoverable else None
            case events.Resets():
                self.resets_at = event.at
            case events.Pausing():
                self.pause, self.paused_at = event.seconds, time.time()
            case events.Throttled():
                before = self.throttled.attempt if self.throttled else 0
                self.throttled = event._replace(attempt=event.attempt or before + 1)
            case events.Waits():
                self.waits_until = event.until
            case events.Learned():
                self.facts |= event.facts
            case events.Noted() | events.ApprovalRequested():
                pass
            case _:
                assert_never(event)

    def is_success(self, code: int | None) -> bool:
        """Whether the run succeeded, given its exit code. One that lingers after its result is ended by a signal."""
        if self.finished:
            # OpenCode exits with 1 even after an error from which it has recovered.
            return not code or code in SIGNALLED or (code == 1 and self._recovered)
        return self._stopped and code == 0 and not self.failure

    def hopeless_throttle(self) -> events.Failed | None:
        """The failure of a harness that keeps being refused for a rate limit."""
        if self.throttled and self.throttled.attempt > _MOST_THROTTLES and not self.finished:
            message = f"{self.throttled.attempt} requests in a row were refused: {self.throttled.message}"
            return events.Failed("quota", message, hopeless=True)
        return None
