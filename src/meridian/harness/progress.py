"""Where one run of a harness stands and what it has used, worked out from its events."""

import time
from collections.abc import Sequence
from typing import assert_never

from meridian.harness import events
from meridian.records.usage import Usage
from meridian.shapes import Json

SIGNALLED = range(129, 193)
"""The exit codes that a shell gives for a death by signal."""
LONG_PAUSE = 15.0
"""Under `--wait-quota`, a harness that would sleep for more seconds than this is stopped, and its spawn waits."""
_MOST_DENIALS = 20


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
        self.session_totals: Usage | None = None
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
        self._steps = Usage()
        self._estimates: dict[str, Usage] = {}

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.Said | events.Called):
            self.resets_at, self.pause = None, 0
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
                self._count(event)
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

    def _count(self, event: events.Used) -> None:
        usage = Usage(event.input, event.output, event.cached, event.cost, event.cache_written)
        if event.scope == "estimate":
            self._estimates[event.id] = usage
            return
        self._estimates.clear()
        if event.scope == "step":
            self._steps = self._steps.plus(usage)
        elif not self.session_totals or usage.input >= self.session_totals.input:
            self.session_totals = usage

    def usage(self, earlier: Usage, price: Sequence[float] | None) -> Usage:
        """What this run alone has used, given the session's totals before it."""
        own = self.session_totals or Usage()
        # Totals below the earlier ones mean that the harness has started counting again.
        if own.input >= earlier.input:
            own = own.minus(earlier)
        parts = [self._steps, own, *self._estimates.values()]
        total = Usage()
        for part in parts:
            total = total.plus(part.priced(price))
        return total
