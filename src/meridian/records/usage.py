"""The tokens and money that a run has used."""

from collections.abc import Sequence
from typing import NamedTuple

# Far above any true count, and low enough that sums over spawns fit the 64 bits of an index.
_MOST_TOKENS = 10**13


class Usage(NamedTuple):
    input: int = 0
    """Includes `cached` and `cache_written`."""
    output: int = 0
    cached: int = 0
    cost: float | None = None
    """In US dollars; None if it is not known."""
    cache_written: int = 0

    def plus(self, other: "Usage") -> "Usage":
        is_known = self.cost is not None or other.cost is not None
        return Usage(
            _bounded(self.input + other.input),
            _bounded(self.output + other.output),
            _bounded(self.cached + other.cached),
            max(0, (self.cost or 0) + (other.cost or 0)) if is_known else None,
            _bounded(self.cache_written + other.cache_written),
        )

    def minus(self, other: "Usage") -> "Usage":
        return Usage(
            _bounded(self.input - other.input),
            _bounded(self.output - other.output),
            _bounded(self.cached - other.cached),
            None if self.cost is None else max(0, self.cost - (other.cost or 0)),
            _bounded(self.cache_written - other.cache_written),
        )

    def priced(self, price: Sequence[float] | None) -> "Usage":
        """With a cost from list prices (USD a million: input, output, cached, cache write) if the harness gave none."""
        if self.cost is not None or not price or not (self.input or self.output):
            return self
        input_price, output_price, cached_price = price[0], price[1], price[2]
        write_price = price[3] if len(price) > 3 else input_price  # A plan from 0.1.0 has three figures.
        fresh = max(self.input - self.cached - self.cache_written, 0)
        millionths = fresh * input_price + self.cached * cached_price + self.cache_written * write_price
        millionths += self.output * output_price
        return self._replace(cost=millionths / 1e6)


def _bounded(tokens: int) -> int:
    return min(max(0, tokens), _MOST_TOKENS)
