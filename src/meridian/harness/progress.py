"""The fold of one run's events: where it stands, and what it has used."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from meridian.harness import events
from meridian.shapes import Json

_MOST_DENIALS = 20


class Usage(NamedTuple):
    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float | None = None

    def plus(self, other: "Usage", sign: int = 1) -> "Usage":
        counts = (max(0, mine + sign * theirs) for mine, theirs in zip(self[:3], other[:3], strict=True))
        known = self.cost is not None or (sign > 0 and other.cost is not None)
        cost = max(0, (self.cost or 0) + sign * (other.cost or 0)) if known else None
        return Usage(next(counts), next(counts), next(counts), cost)

    def priced(self, price: Sequence[float] | None) -> "Usage":
        """With a cost from list prices (USD a million: input, output, cached) if the harness gave none."""
        if self.cost is not None or not price or not (self.input or self.output):
            return self
        dollars = (self.input - self.cached) * price[0] + self.output * price[1] + self.cached * price[2]
        return self._replace(cost=dollars / 1e6)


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
        self._steps = Usage()
        self._estimates: dict[str, Usage] = {}

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Session():
                self.session = event.id or self.session
            case events.Said():
                self.said = event.text if event.text.strip() else self.said
            case events.Called() | events.Returned():
                self.acted = True
            case events.Denied():
                self.denials = list(dict.fromkeys([*self.denials, event.text]))[:_MOST_DENIALS]
            case events.Heard():
                self.heard.add(event.id)
            case events.Used():
                self._count(event)
            case events.Busy():
                self.background = event.commands
            case events.Working():
                self.finished, self.failure = False, None
            case events.Finished():
                self.finished, self.failure, self.said = True, None, event.report or self.said
            case events.Failed():
                self.finished, self.failure = False, event
            case events.Learned():
                self.facts |= event.facts
            case events.Noted() | events.Asked():
                pass
            case _:
                assert_never(event)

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
