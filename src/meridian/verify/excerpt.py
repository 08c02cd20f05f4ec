"""Pick, from output of any length, the part that says what went wrong. Memory and the time to search are bounded."""

import re
from collections import deque

from meridian import secrets
from meridian.text import cut_middle, printable

# How much of the output's start and end is kept and searched. What lies between is only counted.
_HEAD_BYTES = 16 << 20
_TAIL_BYTES = 1 << 20
_HEAD_LINES = 300_000
_TAIL_LINES = 20_000
_LONGEST_RAW_LINE = 8192

# The size of an excerpt and of its parts, in characters.
_LONGEST_LINE = 400
_WHOLE_OUTPUT = 4000
_ROOM_FOR_END = 1500
_ROOM_FOR_FAILURES = 2500
_ROOM_FOR_HINTS = 800
_LINES_BEFORE = 2
_LINES_AFTER = 6

_FAILURE = r"\b(FAIL(ED|URE)?|ERROR|FATAL|Traceback|panicked|not ok)\b|\w(Error|Exception)\b|(?i:error)(:|\[| TS)|^E  "
_HINT = r"(?i)\b(error|fail(s|ed|ure)?|fatal|panic|assert\w*|expected|undefined|not found|denied)\b|^\S+:\d+:"
_HARMLESS = r"\b(PASS(ED)?|SKIPPED|XFAIL)\b|\bok$|^ok\b|✓"
# A quick test, in lower case, that every line matching _FAILURE or _HINT passes.
_KEYWORD = rb"fa[it]|error|traceback|panic|not [of]|exception|assert|expected|undefined|denied|e  |:\d+:"


class Excerpt:
    """Takes output in pieces with `feed`, and gives the excerpt with `text`."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail: deque[bytes] = deque()
        """Blocks of whole lines."""
        self._tail_size = 0
        self._dropped_lines = 0
        self._unfinished_line = b""

    def feed(self, data: bytes) -> None:
        lines, newline, rest = (self._unfinished_line + data).rpartition(b"\n")
        self._unfinished_line = _without_middle(rest)
        if not newline:
            return
        block = lines + newline
        if len(self._head) < _HEAD_BYTES:
            self._head += block
            return
        self._tail.append(block)
        self._tail_size += len(block)
        while self._tail_size - len(self._tail[0]) >= _TAIL_BYTES:
            dropped = self._tail.popleft()
            self._tail_size -= len(dropped)
            self._dropped_lines += dropped.count(b"\n")

    def text(self) -> str:
        """All of a short output. Of a long one, the first failures and the end."""
        if self._unfinished_line:
            self.feed(b"\n")
        lines = self._numbered_lines()
        whole = _last_lines(lines, _WHOLE_OUTPUT)
        if len(whole) == len(lines):
            return _joined(whole).strip("\n")
        suspects = _suspects(lines)
        failures = _matching_lines(lines, suspects, _FAILURE, _ROOM_FOR_FAILURES)
        hints = _matching_lines(lines, suspects, _HINT, _ROOM_FOR_HINTS)
        return _joined(failures | hints | _last_lines(lines, _ROOM_FOR_END))

    def _numbered_lines(self) -> dict[int, bytes]:
        """The first and the last lines of the output, by their numbers from 1."""
        kept = bytes(self._head) + b"".join(self._tail)
        count = kept.count(b"\n") + self._dropped_lines
        first = (bytes(self._head) if self._dropped_lines else kept).split(b"\n", _HEAD_LINES)[:-1]
        last = (b"".join(self._tail) if self._dropped_lines else kept).rsplit(b"\n", _TAIL_LINES + 1)[:-1]
        last = last[-_TAIL_LINES:]
        return dict(enumerate(first, 1)) | dict(enumerate(last, count - len(last) + 1))


def _suspects(lines: dict[int, bytes]) -> dict[int, str]:
    """The lines that may tell of a failure. Of those that differ only in their numbers, the first stands for all."""
    has_keyword = re.compile(_KEYWORD).search
    seen: set[bytes] = set()
    found: dict[int, str] = {}
    for number, raw in lines.items():
        shape = raw.translate(None, b"0123456789")
        if shape in seen:
            continue
        seen.add(shape)
        # Colour codes can split what the patterns look for.
        if has_keyword(raw.lower()) or b"\x1b" in raw:
            found[number] = _displayed(raw)
    return found


def _matching_lines(lines: dict[int, bytes], suspects: dict[int, str], pattern: str, room: int) -> dict[int, str]:
    """The first suspects that match a pattern, each with the lines around it, until `room` is used up."""
    kept: dict[int, str] = {}
    for number, line in suspects.items():
        if not re.search(pattern, line) or re.search(_HARMLESS, line):
            continue
        for near in range(number - _LINES_BEFORE, number + _LINES_AFTER + 1):
            if near in lines and near not in kept:
                kept[near] = _displayed(lines[near])
                room -= len(kept[near]) + 1
            if room <= 0 and near >= number:
                return kept
    return kept


def _last_lines(lines: dict[int, bytes], room: int) -> dict[int, str]:
    kept: dict[int, str] = {}
    for number in reversed(lines):
        line = _displayed(lines[number])
        room -= len(line) + 1
        if room < 0:
            break
        kept[number] = line
    return kept


def _joined(lines: dict[int, str]) -> str:
    """The lines in order, with a note for each gap."""
    shown: list[str] = []
    previous = 0
    for number, line in sorted(lines.items()):
        if number > previous + 1:
            shown.append(f"[{number - previous - 1} lines cut]")
        shown.append(line)
        previous = number
    return "\n".join(shown)


def _displayed(raw: bytes) -> str:
    """A line as a terminal would leave it, and cut to a readable length."""
    # A progress bar redraws its line, and only the last state was ever meant to stay.
    line = _without_middle(raw).rstrip(b"\r").rpartition(b"\r")[2].decode("utf-8", "replace")
    if len(line) > _LONGEST_LINE:
        # Masked first: half of a secret would no longer be recognised.
        line = cut_middle(secrets.mask(line), _LONGEST_LINE).replace("\n", " ")
    return printable(line)


def _without_middle(raw: bytes) -> bytes:
    half = _LONGEST_RAW_LINE // 2
    return raw if len(raw) <= _LONGEST_RAW_LINE else raw[:half] + raw[-half:]
