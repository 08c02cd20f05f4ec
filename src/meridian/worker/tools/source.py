"""A text file as a model sees it (plain newlines, no BOM), and the way back to its own bytes."""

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


class Source(NamedTuple):
    """A text file. `raw` is its text with its own line endings."""

    raw: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def text(self) -> str:
        return plain_newlines(self.raw)

    def with_text(self, text: str) -> bytes:
        """The file's bytes with this text in them. A line that did not change keeps its own ending."""
        raw = text
        if "\r" in self.raw and "\r" not in text:
            raw = "".join(_with_endings(lines(self.raw), lines(text)))
        try:
            return self.bom + raw.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise MeridianError(
                f"the file is in {self.encoding}, which cannot hold {raw[error.start]!a}; nothing was changed",
                "Use an escape sequence or another character.",
            ) from None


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
    decoded = decoding.decode(data)
    if "\0" in decoded.text:
        raise MeridianError(f"{name} is not a text file", "Use run_command to work with it.")
    return Source(decoded.text, decoded.encoding, decoded.bom)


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
