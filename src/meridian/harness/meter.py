"""Add up the tokens and money that one run of a harness has used."""

from collections.abc import Iterable, Mapping, Sequence

from meridian.harness import events
from meridian.records.usage import Usage

Price = Sequence[float]


class Meter:
    """Keeps two counts, since either may lack something, and believes the larger.

    One is what the harness reports. That may leave out its sub-agents, and often comes only at the end. The other is
    the calls in its logs. Those may leave out side calls, and may not be found at all.
    """

    def __init__(self) -> None:
        self.session_totals: Usage | None = None
        """The latest totals that the harness gave for its session, earlier runs included."""
        self._steps = Usage()
        self._estimates: dict[str, Usage] = {}
        self._logged_earlier: Usage | None = None
        self._calls: dict[str, tuple[str, Usage]] = {}
        """The model and the usage of each logged call, by its id."""
        self._by_model: dict[str, Usage] = {}

    def count(self, event: events.Used) -> None:
        usage = Usage(event.input, event.output, event.cached, event.cost, event.cache_written)
        match event.scope:
            case "estimate":
                self._estimates[event.id] = usage
            case "step":
                self._estimates.clear()
                self._steps = self._steps.plus(usage)
            case "session":
                self._estimates.clear()
                if not self.session_totals or usage.input >= self.session_totals.input:
                    self.session_totals = usage
            case "earlier":
                self._logged_earlier = usage.plus(self._logged_earlier or Usage())
            case "call":
                model, before = self._calls.get(event.id, (event.model, Usage()))
                self._calls[event.id] = model, usage
                self._by_model[model] = self._by_model.get(model, Usage()).minus(before).plus(usage)

    def usage(self, earlier: Usage, price: Price | None, prices: Mapping[str, Price]) -> Usage:
        """What this run alone has used, given the session's totals before it.

        Where the harness gives no cost, a call has its own model's price in `prices`, or else `price`.
        """
        reported = [self._steps, self._own_share(earlier), *self._estimates.values()]
        logged = _total(self._by_model.values())
        if any(part.cost is not None for part in reported):
            return _total(part.priced(price) for part in [*reported, logged.minus(_total(reported))])
        calls = (usage.priced(prices.get(model, price)) for model, usage in self._by_model.items())
        return _total([*calls, _total(reported).minus(logged).priced(price)])

    def _own_share(self, earlier: Usage) -> Usage:
        totals, earlier = self.session_totals or Usage(), self._logged_earlier or earlier
        # Totals below the earlier ones mean that the harness has started counting again.
        return totals.minus(earlier) if totals.input >= earlier.input else totals


def _total(parts: Iterable[Usage]) -> Usage:
    total = Usage()
    for part in parts:
        total = total.plus(part)
    return total
