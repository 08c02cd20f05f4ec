"""The fold of one run's events: where it stands, and what it has used."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from meridian.harness import events
from meridian.shapes import Json

SIGNALLED = range(129, 193)
"""The exit codes that a shell gives for a death by signal."""
_MOST_DENIALS = 20
# Far above any true count, and low enough that sums over spawns fit the 64 bits of an index.
_MOST_TOKENS = 10**13


class Usage(NamedTuple):
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float | None = None

    def plus(self, other: "Usage", sign: int = 1) -> "Usage":
        pairs = zip(self[:3], other[:3], strict=True)
        counts = (min(max(0, mine + sign * theirs), _MOST_TOKENS) for mine, theirs in pairs)
        known = self.cost is not None or (sign > 0 and other.cost is not None)
        cost = max(0, (self.cost or 0) + sign * (other.cost or 0)) if known else None
        return Usage(next(counts), next(counts), next(counts), cost)

    def priced(self, price: Sequence[float] | None) -> "Usage":
        """With a cost from list prices (USD a million: input, output, cached) if the harness gave none."""
        if self.cost is not None or not price or not (self.input or self.output):
            return self
        dollars = (self.input - self.cached) * price[0] + self.output * price[1] + self.cached * price[2]
        return self._replace(cost=dollars / 1e6)


def _is_usable(session: str) -> bool:
    """The id goes into the journal, and onto the command line that resumes the session."""
    return 0 < len(session) <= 500 and session.isprintable() and not session.startswith("-")


class Progress:
    def __init__(self) -> None:
        self.session: str | None = None
        self.said: str | None = None
        self.finished = False
        self.failure: events.Failed | None = None
        self.acted = False
        self.background = 0
        self.denials: list[str] = []
        self.heard: set[str] = set()
        self.facts: Json = {}
        self.session_totals: Usage | None = None
        self.setback: events.Failed | None = None
        """A failure from which the harness may yet recover."""
        self._recovered = self._stopped = self._called = False
        self._steps = Usage()
        self._estimates: dict[str, Usage] = {}

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Session():
                self.session = event.id if _is_usable(event.id) else self.session
            case events.Said():
                self.said = event.text if event.text.strip() else self.said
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
                self._recovered |= bool(self.failure or self.setback)
                self.finished = self._stopped = self._called = False
                self.failure = self.setback = None
            case events.Finished():
                self.finished, self.failure, self.said = True, None, event.report or self.said
            case events.Stopped():
                self.finished, self._stopped = not (self._called or self.failure), True
            case events.Failed():
                self.finished = self._stopped = False
                self.failure, self.setback = (None, event) if event.recoverable else (event, None)
            case events.Learned():
                self.facts |= event.facts
            case events.Noted() | events.Asked():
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
        usage = Usage(event.input, event.output, event.cached, event.cost)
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
        parts = [self._steps, own.plus(earlier, -1) if own.input >= earlier.input else own, *self._estimates.values()]
        total = Usage()
        for part in parts:
            total = total.plus(part.priced(price))
        return total
