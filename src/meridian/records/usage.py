"""The tokens and money that a run has used."""

from collections.abc import Sequence
from typing import NamedTuple

# Far above any true count, and low enough that sums over spawns fit the 64 bits of an index.
_MOST_TOKENS = 10**13


class Usage(NamedTuple):
    input: int = 0
    """Includes `cached`."""
    output: int = 0
    cached: int = 0
    cost: float | None = None
    """In US dollars; None if it is not known."""

    def plus(self, other: "Usage") -> "Usage":
        is_known = self.cost is not None or other.cost is not None
        return Usage(
            _bounded(self.input + other.input),
            _bounded(self.output + other.output),
            _bounded(self.cached + other.cached),
            max(0, (self.cost or 0) + (other.cost or 0)) if is_known else None,
        )

    def minus(self, other: "Usage") -> "Usage":
        return Usage(
            _bounded(self.input - other.input),
            _bounded(self.output - other.output),
            _bounded(self.cached - other.cached),
            None if self.cost is None else max(0, self.cost - (other.cost or 0)),
        )

    def priced(self, price: Sequence[float] | None) -> "Usage":
        """With a cost from list prices (USD a million: input, output, cached) if the harness gave none."""
        if self.cost is not None or not price or not (self.input or self.output):
            return self
        input_price, output_price, cached_price = price[0], price[1], price[2]
        millionths = (self.input - self.cached) * input_price + self.output * output_price + self.cached * cached_price
        return self._replace(cost=millionths / 1e6)


def _bounded(tokens: int) -> int:
    return min(max(0, tokens), _MOST_TOKENS)
