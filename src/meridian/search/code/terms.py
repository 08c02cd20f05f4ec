"""The terms under which code is indexed: the parts of each identifier, and the whole of it, stemmed."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing

from meridian.search import words
from meridian.text import encode

TOKENIZER = "porter ascii"
_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_MOST_CACHED = 300_000
# Chinese and Japanese put no spaces between words, so each character is a term.
_UNSPACED = r"([\u3040-\u30ff\u3400-\u9fff])"


def expand(text: str) -> str:
    """`parseHTTPReply` gives "parse http reply parsehttpreply". Every line passes here, hence bytes and a cache."""
    return " ".join(map(_expansions.__getitem__, encode(text).translate(_SPACES).split()))


def parts(word: str) -> list[str]:
    return words.split(word) if word.isascii() else words.words(re.sub(_UNSPACED, r" \1 ", word))


class _Expansions(dict[bytes, str]):
    """A cache at a third of the cost of `lru_cache`."""

    def __missing__(self, word: bytes) -> str:
        if len(self) > _MOST_CACHED:
            self.clear()
        text = word.decode()
        found = [text] if word.isalnum() and word.islower() else parts(text)
        self[word] = expanded = " ".join([*found, "".join(found)] if len(found) > 1 else found)
        return expanded


_expansions = _Expansions()


def stems(plain: Iterable[str]) -> dict[str, str]:
    """The stem of each word. SQLite is asked, so that a query and the index cannot disagree."""
    distinct = list(dict.fromkeys(plain))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE plain USING fts5(word, content='', tokenize='{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE stemmed USING fts5vocab(plain, instance)")
        db.executemany("INSERT INTO plain (rowid, word) VALUES (?, ?)", enumerate(distinct))
        db.commit()
        return {distinct[row]: stem for stem, row in db.execute("SELECT term, doc FROM stemmed")}
