"""Count tokens without knowing the model that will read them."""

import math

from meridian.text import encode


def tokens(text: str) -> int:
    """An estimate that errs high: code takes three to four bytes for a token."""
    return math.ceil(len(encode(text)) / 3)
