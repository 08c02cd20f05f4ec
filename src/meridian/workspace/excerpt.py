"""Pick, from output of any length, the part that says what went wrong. Memory stays constant."""

import re
from collections import deque

from meridian import secrets
from meridian.text import cut_middle, printable

_LONGEST_LINE = 400
_WHOLE, _END, _FINDINGS, _HINTS = 4000, 1500, 2500, 800
_BEFORE, _AFTER = 2, 6
_FINDING = r"\b(FAIL(ED|URE)?|ERROR|FATAL|Traceback|panicked|not ok)\b|\w(Error|Exception)\b|(?i:error)(:|\[| TS)|^E  "
_HINT = r"(?i)\b(error|fail(s|ed|ure)?|fatal|panic|assert\w*|expected|undefined|not found|denied)\b|^\S+:\d+:"
_HARMLESS = r"\b(PASS(ED)?|SKIPPED|XFAIL)\b|\bok$|^ok\b|✓"


class _Picked:
    """Lines that match a pattern, with their neighbours, until there is no room left."""

    def __init__(self, pattern: str, room: int) -> None:
        self.lines: dict[int, str] = {}
        self._pattern, self._room = re.compile(pattern), room
        self._kinds: set[str] = set()
        self._until = 0

    def offer(self, number: int, line: str, earlier: deque[str]) -> None:
        if self._room <= 0:
            return
        if self._pattern.search(line) and not re.search(_HARMLESS, line):
            # A thousand lines that differ only in a number must not crowd out the one that differs in kind.
            kind = re.sub(r"\d+", "", line)
            if kind not in self._kinds:
                self._kinds.add(kind)
                self._until = number + _AFTER
                for back in range(1, min(_BEFORE, len(earlier)) + 1):
                    self._keep(number - back, earlier[-back])
        if number <= self._until:
            self._keep(number, line)

    def _keep(self, number: int, line: str) -> None:
        if number not in self.lines:
            self.lines[number] = line
            self._room -= len(line) + 1


class Excerpt:
    def __init__(self) -> None:
        self._picked = (_Picked(_FINDING, _FINDINGS), _Picked(_HINT, _HINTS))
        self._recent: deque[str] = deque(maxlen=200)
        self._count = 0
        self._partial = b""

    def feed(self, data: bytes) -> None:
        *lines, rest = (self._partial + data).split(b"\n")
        self._partial = rest if len(rest) <= 8192 else rest[:4096] + rest[-4096:]
        for line in lines:
            self._add(line)

    def text(self) -> str:
        """All of a short output. Of a long one, the first failures and the end."""
        if self._partial:
            self.feed(b"\n")
        if self._count == len(self._recent) and len(whole := "\n".join(self._recent)) <= _WHOLE:
            return whole.strip("\n")
        kept = self._picked[0].lines | self._picked[1].lines
        room = _END
        for back, line in enumerate(reversed(self._recent)):
            if (room := room - len(line) - 1) < 0:
                break
            kept[self._count - back] = line
        shown: list[str] = []
        last = 0
        for number, line in sorted(kept.items()):
            shown += [f"[{number - last - 1} lines cut]", line] if number > last + 1 else [line]
            last = number
        return "\n".join(shown)

    def _add(self, raw: bytes) -> None:
        # A progress bar redraws its line, and only the last state was ever meant to stay.
        visible = raw.rstrip(b"\r").rpartition(b"\r")[2].decode("utf-8", "replace")
        line = printable(visible if len(visible) <= _LONGEST_LINE else self._shorten(visible))
        self._count += 1
        for picked in self._picked:
            picked.offer(self._count, line, self._recent)
        self._recent.append(line)

    @staticmethod
    def _shorten(line: str) -> str:
        # Masked first: half of a secret would no longer be recognised.
        return cut_middle(secrets.mask(line), _LONGEST_LINE).replace("\n", " ")
