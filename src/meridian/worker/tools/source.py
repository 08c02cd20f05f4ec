"""A text file as a model sees it (plain newlines, no BOM), and the way back to its own bytes."""

import codecs
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from meridian.errors import MeridianError
from meridian.text import encode

_LARGEST = 64 << 20
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_INVALID = re.compile("[\\ud800-\\udfff]")
_LINE = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"


class Source(NamedTuple):
    raw: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def text(self) -> str:
        return plain(self.raw)

    def with_text(self, text: str) -> bytes:
        """The file's bytes with this text in them. A line that did not change keeps its own ending."""
        if _INVALID.search(self.raw):
            text = _with_invalid_bytes(self.text, text)
        raw = "".join(_with_endings(lines(self.raw), lines(text))) if "\r" in self.raw and "\r" not in text else text
        try:
            return self.bom + raw.encode(self.encoding, _errors(self.encoding))
        except UnicodeEncodeError as error:
            raise MeridianError(
                f"the file is in {self.encoding}, which cannot hold {raw[error.start]!a}; nothing was changed",
                "Use an escape sequence or another character.",
            ) from None


def plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines(text: str) -> list[str]:
    """With their endings. `str.splitlines` would also split at form feeds and the like, and so miscount."""
    return re.findall(_LINE, text)


def load(path: Path) -> Source:
    if not path.is_file():
        raise MeridianError(f"{path.name} is not a regular file", "For a folder, use list_directory or run `ls`.")
    if path.stat().st_size > _LARGEST:
        raise MeridianError(f"{path.name} is over {_LARGEST >> 20} MB", "Use run_command with head, grep or sed.")
    return decode(path.read_bytes(), path.name)


def decode(data: bytes, name: str) -> Source:
    bom = next((mark for mark in _BOMS if data.startswith(mark)), b"")
    is_legacy = not data.isascii() and data.decode("utf-8", "ignore").isascii()
    encoding = _BOMS.get(bom, "cp1252" if is_legacy else "utf-8")
    try:
        raw = data[len(bom) :].decode(encoding, _errors(encoding))
    except UnicodeDecodeError:
        raw = "\0"
    if "\0" in raw:
        raise MeridianError(f"{name} is not a text file", "Use run_command to work with it.")
    return Source(raw, encoding, bom)


def _errors(encoding: str) -> str:
    """The handler with which invalid bytes survive a round trip."""
    return "surrogatepass" if encoding.startswith("utf-16") else "surrogateescape"


def _with_invalid_bytes(old: str, new: str) -> str:
    """A model sees such a byte as `?`, and writes that back. In a line that is otherwise the same, it is the byte."""
    was, result = old.split("\n"), new.split("\n")
    seen, written = (encode(each).decode().split("\n") for each in (old, new))
    for at, new_at, size in Levenshtein.opcodes(seen, written, score_hint=32).as_matching_blocks():
        result[new_at : new_at + size] = was[at : at + size]
    return "\n".join(result)


def _with_endings(old: list[str], new: list[str]) -> list[str]:
    endings = Counter(line[len(line.rstrip("\r\n")) :] for line in old if line.endswith(("\r", "\n")))
    usual = endings.most_common(1)[0][0]
    result = [line.replace("\n", usual) for line in new]
    if len(endings) > 1:
        for each in Levenshtein.opcodes(list(map(plain, old)), new, score_hint=32):
            if each.tag in ("equal", "replace"):
                for index, was in enumerate(old[each.src_start : each.src_end], each.dest_start):
                    result[index] = new[index].replace("\n", was[len(was.rstrip("\r\n")) :] or usual)
    return result
