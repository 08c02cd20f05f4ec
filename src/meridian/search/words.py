"""The words in prose and in identifiers, as every index sees them."""

import re

WORD = re.compile(r"\w+")
# The second case keeps an acronym whole (HTTPServer), and its plural too (URLs, userIDs).
_HUMP = re.compile(r"(?<=[^\W_A-Z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?:[a-z]{2}|[a-rt-uw-z]))")
_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being but by can could did do does doing
    for from had has have he her here him his how i if in into is it its just me my of on onto or our s she should so
    some such t than that the their them then there these they this those to too us very was we were what when where
    which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def split(identifier: str) -> list[str]:
    """The lower-case parts of one word: `parseHTTPReply_v2` gives parse, http, reply, v2."""
    if not identifier.islower():
        identifier = _HUMP.sub("_", identifier).lower()
    return [part for part in identifier.split("_") if part]


def words(text: str) -> list[str]:
    """Every word of a text in order, with identifiers split."""
    return [part for word in WORD.findall(text) for part in split(word)]


def keywords(text: str) -> list[str]:
    """The distinct words of a query without its stop words, unless it has no others."""
    distinct = list(dict.fromkeys(words(text)))
    return [word for word in distinct if word not in STOP_WORDS] or distinct
