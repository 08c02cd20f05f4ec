"""The tokenizer of every index: it splits prose and identifiers into words.

FTS5 then stems and folds those words. By itself it knows neither identifiers nor scripts without spaces.
"""

import re
import unicodedata
from functools import lru_cache

from meridian.text import encode

# Scripts in which each character counts as a word. These are not compiled, since that takes milliseconds.
UNSPACED = "[\u0e01-\u0e30\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
"""In prose: Thai, Japanese, Chinese and Korean."""
UNSPACED_IN_CODE = "[\u3040-\u30ff\u3400-\u9fff]"
"""In code: Japanese and Chinese."""
WORD = re.compile(r"\w+")
# The second case keeps an acronym whole (HTTPServer), and its plural too (URLs, userIDs).
_CASE_CHANGE = re.compile(r"(?<=[^\W_A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?:[a-z]{2}|[a-rt-uw-z]))")
_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being but by can could did do does doing
    for from had has have he her here him his how i if in into is it its just me my of on onto or our s she should so
    some such t than that the their them then there these they this those to too us very was we were what when where
    which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def normalize(text: str) -> str:
    """The text with equivalent characters, such as full-width letters, in their usual form."""
    return text if text.isascii() else unicodedata.normalize("NFKC", encode(text).decode())


def space_out(text: str, unspaced: str = UNSPACED) -> str:
    """Put spaces around each character of a script that has none."""
    return text if text.isascii() else " ".join(re.split(f"({unspaced})", text))


def split(identifier: str) -> list[str]:
    """The lower-case parts of one word: `parseHTTPReply_v2` gives parse, http, reply, v2."""
    if not identifier.islower():
        identifier = _CASE_CHANGE.sub("_", identifier).lower()
    return [part for part in identifier.split("_") if part]


def words(text: str) -> list[str]:
    """Every word of a text in order, with identifiers split."""
    return [part for word in WORD.findall(text) for part in split(word)]


def tokenize(text: str, unspaced: str = UNSPACED) -> list[str]:
    """Like `words`, but each character of a script without spaces is a word of its own."""
    return words(space_out(text, unspaced))


def keywords(text: str) -> list[str]:
    """The distinct words of a query without its stop words, unless it has no others."""
    distinct = list(dict.fromkeys(words(text)))
    return [word for word in distinct if word not in STOP_WORDS] or distinct


def split_and_joined(text: str) -> tuple[str, str]:
    """The text with its identifiers split, and those identifiers run together, so that either spelling is found."""
    body = space_out(normalize(text)).split()
    joined: list[str] = []
    for position, token in enumerate(body):
        if not token.islower() or "_" in token:
            split_token = _split_token if len(token) > 100 else _split_token_cached
            body[position], identifiers = split_token(token)
            joined += identifiers
    return " ".join(body), " ".join(joined)


def _split_token(token: str) -> tuple[str, list[str]]:
    found = [split(word) for word in WORD.findall(token)]
    return " ".join(part for parts in found for part in parts), ["".join(parts) for parts in found if len(parts) > 1]


_split_token_cached = lru_cache(maxsize=20_000)(_split_token)
