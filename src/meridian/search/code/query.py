"""What a query asks for."""

import re
from itertools import pairwise
from typing import NamedTuple

from meridian.search import words
from meridian.search.code import terms

# A whole task may be given as a query. Its start says what it is about.
_MAX_CHARACTERS = 4000
_MAX_TERMS = 48
_TEST_WORDS = {"test", "spec"}
_QUALIFIED = re.compile(r"(\w+(\.|::|->|#))*\w+[?!]?(\(\))?")


class Query(NamedTuple):
    """A search's text, taken apart."""

    text: str
    keywords: list[str]
    """Stems, without stop words."""
    compounds: list[str]
    """Stems of whole identifiers, and of neighbouring words joined: "URL map" also finds `urlmap`."""
    phrases: list[tuple[str, str]]
    """Pairs of neighbouring words, not stemmed."""
    identifiers: list[str]
    """The words that look like names in code, such as `parse_reply` or `Session`."""
    is_symbol: bool
    """Whether it is one name and nothing else."""
    owner: str
    """What qualifies that name: `Session` in `Session.send`."""
    paths: list[str]
    """The words that look like file names."""
    wants_tests: bool
    """Whether its first line speaks of tests. Further down, most tasks do."""


def parse(text: str) -> Query:
    text = text.strip()[:_MAX_CHARACTERS]
    written = words.WORD.findall(text)
    parts = [part for word in written for part in terms.parts(word)]
    plain = words.keywords(" ".join(parts))[:_MAX_TERMS]
    joined = ["".join(terms.parts(word)) for word in written if len(terms.parts(word)) > 1]
    joined += [first + second for first, second in pairwise(parts) if first in plain and second in plain]
    stems = terms.stems([*plain, *joined])
    keywords = list(dict.fromkeys(stems[word] for word in plain if word in stems))
    compounds = [stem for stem in dict.fromkeys(map(stems.get, joined)) if stem and stem not in keywords][:_MAX_TERMS]
    pairs = [pair for pair in dict.fromkeys(pairwise(parts)) if not words.STOP_WORDS.issuperset(pair)]
    phrases = pairs[:_MAX_TERMS]
    paths = [word.strip("./") for word in re.findall(r"[\w./-]+", text) if "." in word.strip("./")]
    wants_tests = any(stems.get(word) in _TEST_WORDS for word in words.words(text.partition("\n")[0]))
    is_symbol = bool(_QUALIFIED.fullmatch(text.strip("`")))
    if is_symbol:
        *owners, name = re.findall(r"\w+[?!]?", text)
        identifiers, owner = [name], owners[-1] if owners else ""
    else:
        named = [word for place, word in enumerate(written) if _is_identifier(word, starts_sentence=place == 0)]
        identifiers, owner = list(dict.fromkeys(named))[:_MAX_TERMS], ""
    return Query(text, keywords, compounds, phrases, identifiers, is_symbol, owner, paths, wants_tests)


def _is_identifier(word: str, *, starts_sentence: bool) -> bool:
    return len(words.split(word)) > 1 or (word.istitle() and len(word) > 1 and not starts_sentence)
