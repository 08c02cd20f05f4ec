"""Follow the logs that a harness keeps of a session and of its sub-agents, for the facts that its stdout lacks."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from meridian.harness.base import Logging
from meridian.harness.events import Event
from meridian.shapes import parse_object
from meridian.spawn.output.turns import Tail

_SEARCH_GAP = 0.5


class SideLogs:
    def __init__(self, harness: Logging, since: str) -> None:
        self._harness, self._since = harness, since
        self._own: Path | None = None
        self._tails: dict[Path, Tail] = {}
        self._searched = -math.inf

    def events(self, session: str, *, final: bool) -> Iterator[Event]:
        """What the logs have gained since the last call."""
        if final or time.monotonic() - self._searched > _SEARCH_GAP:
            with suppress(OSError):
                self._search(session)
            self._searched = time.monotonic()
        for path, tail in self._tails.items():
            with suppress(OSError):
                for line in tail.lines() if tail.grew() else ():
                    yield from self._harness.parse_log(parse_object(line), self._since, nested=path != self._own)

    def _search(self, session: str) -> None:
        self._own = self._own or self._harness.find_log(session)
        if self._own:
            for path in (self._own, *self._harness.subagent_logs(self._own, session)):
                self._tails.setdefault(path, Tail(path))
