"""Tell a harness that will never finish from one that works: by its silence, or by its complaints."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from meridian.harness import failures
from meridian.harness.events import Failed
from meridian.process import tree
from meridian.spawn.turns import Tail
from meridian.store import files

# A longer gap between two looks means that the machine slept or was starved, which is no fault of the harness.
_LONGEST_GAP = 2.0
_BUSY_SHARE = 0.02
_CLOCK_TICKS = 0.03
_RETRYING = r"(?i)\b(retrying|retry in|will retry)\b"
_ERROR = r"\b(ERROR|FATAL)\b|\w*[Ee]rror:"
_ENOUGH = 4
_PATIENCE = 2.0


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


class Complaints:
    """Some harnesses say only in plain text that they are retrying in vain, and would go on for minutes or for ever.

    The same words turn up in honest work, such as the names of tests. So they must be insistent, they must not come
    from the task, and the harness must go on living without saying anything else.
    """

    def __init__(self, prompt: Path) -> None:
        self._prompt = prompt
        self.clear()

    def clear(self) -> None:
        self._weight, self._since = 0, 0.0
        self._failure: Failed | None = None

    def read(self, source: Tail, *, is_report: bool = False) -> None:
        """`is_report` is for a text harness's stdout, where any other line is progress."""
        for raw in source.lines():
            line = raw[:2000].decode("utf-8", "replace").strip()
            futile, is_retry = failures.futile(line), re.search(_RETRYING, line)
            if futile and line not in (files.read_text(self._prompt) or ""):
                self._weigh(
                    futile, _ENOUGH if is_retry else 2 if re.search(_ERROR, line) else int(futile.reason == "quota")
                )
            elif is_report and line and not is_retry:
                self.clear()

    def standing(self) -> Failed | None:
        return self._failure if time.monotonic() - self._since > _PATIENCE else None

    def _weigh(self, futile: Failed, weight: int) -> None:
        self._weight += weight
        if self._weight >= _ENOUGH and not self._failure:
            self._failure, self._since = futile, time.monotonic()
