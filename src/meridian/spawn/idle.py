"""Tell a stall from quiet work."""

import time
from collections.abc import Callable
from contextlib import suppress

from meridian.process import tree

# A longer gap between two looks means that the machine slept or was starved, which is no fault of the harness.
_LONGEST_GAP = 2.0
_BUSY_SHARE = 0.02
_CLOCK_TICKS = 0.03


class Silence:
    """Counts silence, and looks for other signs of life only once half the limit has passed."""

    def __init__(self, limit: float, mark: str, program: str, has_live_child: Callable[[], bool]) -> None:
        self._limit, self._mark, self._program, self._has_live_child = limit, mark, program, has_live_child
        self._last_look = time.monotonic()
        self._silent = 0.0
        self._sample: dict[int, tuple[float, int]] | None = None
        self._had_child = False

    def broken(self) -> None:
        self._silent, self._sample = 0.0, None

    def is_stall(self) -> bool:
        gap, self._last_look = time.monotonic() - self._last_look, time.monotonic()
        self._silent += gap if gap < _LONGEST_GAP else 0
        if self._sample is None and self._silent >= self._limit / 2:
            self._sample, self._had_child = self._measure(), self._has_live_child()
        elif self._sample is not None and self._silent >= self._limit:
            if not (self._had_child or self._has_worked(self._sample) or self._has_live_child()):
                return True
            self.broken()
        return False

    def _has_worked(self, before: dict[int, tuple[float, int]]) -> bool:
        cpu = written = 0
        for pid, (used, wrote) in self._measure().items():
            earlier = before.get(pid, (0, 0))
            cpu, written = cpu + max(0, used - earlier[0]), written + max(0, wrote - earlier[1])
        return written > 0 or cpu > max(_CLOCK_TICKS, _BUSY_SHARE * self._limit / 2)

    def _measure(self) -> dict[int, tuple[float, int]]:
        """CPU seconds and bytes written, by process."""
        import psutil

        found: dict[int, tuple[float, int]] = {}
        for process in tree.members(self._mark):
            with suppress(psutil.Error, OSError):
                times = process.cpu_times()
                # A vendor's harness runs timers and writes logs even while it is stuck; only its tools count.
                if self._is_harness(process.cmdline()):
                    found[process.pid] = times.children_user + times.children_system, 0
                else:
                    counters = getattr(process, "io_counters", None)
                    found[process.pid] = sum(times[:4]), getattr(counters(), "write_chars", 0) if counters else 0
        return found

    def _is_harness(self, argv: list[str]) -> bool:
        """It may run by itself or as an interpreter's script."""
        return bool(self._program) and any(
            word.rpartition("/")[2].lstrip(".").startswith(self._program) for word in argv[:2]
        )
