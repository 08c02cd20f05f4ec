"""Prepare text for FTS5, which stems and folds words but knows neither identifiers nor scripts without spaces."""

import re
import unicodedata
from functools import lru_cache

from meridian.search.words import WORD, split
from meridian.text import encode

# Thai, Japanese, Chinese and Korean. A pattern rather than a compiled one, since compiling it takes milliseconds.
UNSPACED = "[\u0e01-\u0e30\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3]"


def normal(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", encode(text).decode())


def spaced(text: str) -> str:
    """Make a word of each character of a script that has no spaces."""
    return text if text.isascii() else " ".join(re.split(f"({UNSPACED})", text))


def columns(text: str) -> tuple[str, str]:
    """The text with its identifiers split, and those identifiers run together, so that either spelling is found."""
    body = spaced(normal(text)).split()
    joined: list[str] = []
    for position, token in enumerate(body):
        if not token.islower() or "_" in token:
            body[position], identifiers = _expand(token) if len(token) > 100 else _expand_short(token)
            joined += identifiers
    return " ".join(body), " ".join(joined)


def _expand(token: str) -> tuple[str, list[str]]:
    found = [split(word) for word in WORD.findall(token)]
    return " ".join(part for parts in found for part in parts), ["".join(parts) for parts in found if len(parts) > 1]


_expand_short = lru_cache(maxsize=20_000)(_expand)
