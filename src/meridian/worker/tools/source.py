"""A text file as a model sees it (plain newlines, no BOM), and the way back to its own bytes."""

import codecs
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from meridian import decoding
from meridian.errors import MeridianError
from meridian.text import plain_newlines

_LARGEST = 64 << 20
_LINE = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"
_SAVED_AS = (
    ("utf-8", b""),
    ("utf-8", codecs.BOM_UTF8),
    ("utf-16-le", codecs.BOM_UTF16_LE),
    ("utf-16-be", codecs.BOM_UTF16_BE),
    ("cp1252", b""),
)
"""Each encoding in which a file is written back, with its BOM."""


class Source(NamedTuple):
    """A text file. `raw` is its text with its own line endings."""

    raw: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""
    escaped: str = ""
    """Only for a file that no encoding gives back: `raw`, with a surrogate for each byte that is not UTF-8."""

    @property
    def text(self) -> str:
        return plain_newlines(self.raw)

    def with_text(self, text: str) -> bytes:
        """The file's bytes with this text in them. A line that did not change keeps its own ending."""
        raw = text
        if "\r" in self.raw and "\r" not in text:
            raw = "".join(_with_endings(lines(self.raw), lines(text)))
        try:
            if self.escaped:
                return self.bom + self._with_stray_bytes(raw).encode("utf-8", "surrogateescape")
            return self.bom + raw.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise MeridianError(
                f"the file is in {self.encoding}, which cannot hold {raw[error.start]!a}; nothing was changed",
                "Use an escape sequence or another character.",
            ) from None

    def _with_stray_bytes(self, raw: str) -> str:
        """The new text, with each part that did not change taken from `escaped`."""
        characters = list(raw)
        for old, new, size in Levenshtein.opcodes(self.raw, raw, score_hint=32).as_matching_blocks():
            characters[new : new + size] = self.escaped[old : old + size]
        return "".join(characters)


def lines(text: str) -> list[str]:
    """A text's lines with their endings.

    `str.splitlines` would also split at form feeds and the like, and so miscount.
    """
    return re.findall(_LINE, text)


def load(path: Path) -> Source:
    """Read a text file, refusing anything else with advice for the model."""
    if not path.is_file():
        raise MeridianError(f"{path.name} is not a regular file", "For a folder, use list_directory or run `ls`.")
    if path.stat().st_size > _LARGEST:
        raise MeridianError(f"{path.name} is over {_LARGEST >> 20} MB", "Use run_command with head, grep or sed.")
    return decode(path.read_bytes(), path.name)


def decode(data: bytes, name: str) -> Source:
    """A file's text, with what it takes to get the same bytes back."""
    raw = decoding.decode(data)
    if "\0" not in raw:
        for encoding, bom in _SAVED_AS:
            if bom + raw.encode(encoding, "replace") == data:
                return Source(raw, encoding, bom)
    escaped = data.decode("utf-8-sig", "surrogateescape")
    if "\0" in raw + escaped or len(escaped) != len(raw):
        raise MeridianError(f"{name} is not a text file", "Use run_command to work with it.")
    return Source(raw, bom=codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b"", escaped=escaped)


def _with_endings(old: list[str], new: list[str]) -> list[str]:
    """Give each new line the ending of the old line that it stands for, or else the file's commonest ending."""
    endings = Counter(_ending(line) for line in old if _ending(line))
    usual = endings.most_common(1)[0][0]
    result = [line.replace("\n", usual) for line in new]
    if len(endings) > 1:
        for each in Levenshtein.opcodes(list(map(plain_newlines, old)), new, score_hint=32):
            if each.tag in ("equal", "replace"):
                for index, old_line in enumerate(old[each.src_start : each.src_end], each.dest_start):
                    result[index] = new[index].replace("\n", _ending(old_line) or usual)
    return result


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
