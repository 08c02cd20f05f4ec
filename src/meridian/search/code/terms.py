"""The terms under which code is indexed: the parts of each identifier, and the whole of it, stemmed."""

from collections.abc import Iterable
from contextlib import closing

from meridian.search import words
from meridian.store import sqlite
from meridian.text import encode

TOKENIZER = "porter ascii"
_PUNCTUATION_TO_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256)
)
_MOST_CACHED = 300_000


def expand(text: str) -> str:
    """The terms of a text: `parseHTTPReply` gives "parse http reply parsehttpreply".

    Every indexed line passes through here, so it works on bytes and caches each word.
    """
    return " ".join(map(_expansions.__getitem__, encode(text).translate(_PUNCTUATION_TO_SPACES).split()))


def parts(word: str) -> list[str]:
    """The lower-case parts of one word of code."""
    return words.split(word) if word.isascii() else words.tokenize(word, words.UNSPACED_IN_CODE)


class _ExpansionCache(dict[bytes, str]):
    """The terms of each word, computed on first use. A look-up costs a third of one through `lru_cache`."""

    def __missing__(self, word: bytes) -> str:
        if len(self) > _MOST_CACHED:
            self.clear()
        text = word.decode()
        found = [text] if word.isalnum() and word.islower() else parts(text)
        if len(found) > 1:
            found.append("".join(found))
        self[word] = expanded = " ".join(found)
        return expanded


_expansions = _ExpansionCache()


def stems(plain: Iterable[str]) -> dict[str, str]:
    """The stem of each word. SQLite is asked, so that a query and the index cannot disagree."""
    distinct = list(dict.fromkeys(plain))
    with closing(sqlite.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE plain USING fts5(word, content='', tokenize='{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE stemmed USING fts5vocab(plain, instance)")
        db.executemany("INSERT INTO plain (rowid, word) VALUES (?, ?)", enumerate(distinct))
        db.commit()
        return {distinct[row]: stem for stem, row in db.execute("SELECT term, doc FROM stemmed")}
