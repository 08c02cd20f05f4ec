"""Detect a harness that will never finish: one that is silent for too long, or keeps printing a hopeless error."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from meridian.harness import failures
from meridian.harness.base import Quirks
from meridian.harness.events import Failed
from meridian.process import tree
from meridian.spawn.output.turns import Tail
from meridian.store import files

# A longer gap between two looks means that the machine slept or was starved, which is no fault of the harness.
_LONGEST_GAP = 2.0
_BUSY_SHARE = 0.02
_CLOCK_TICKS = 0.03
_ERROR = r"\b(ERROR|FATAL)\b|\w*[Ee]rror:"
# Complaints are believed once their weights add up to this, and the harness then says nothing else for a while.
_ENOUGH = 4
_PATIENCE = 2.0
_RECENT = 32 << 10
_SAMPLE_GAP = 2.0
_Sample = dict[int, tuple[float, int]]
"""CPU seconds and bytes written, by process."""


def _has_io_counters() -> bool:
    """Whether the system tells what a process wrote, and what its ended children used. macOS tells neither."""
    import psutil

    return hasattr(psutil.Process, "io_counters")


class Silence:
    """Counts silence, and looks for other signs of life only once half the limit has passed."""

    def __init__(self, limit: float, process_tag: str, quirks: Quirks, has_live_child: Callable[[], bool]) -> None:
        self._limit, self._tag, self._quirks, self._has_live_child = limit, process_tag, quirks, has_live_child
        self._last_look = time.monotonic()
        self.reset()

    def reset(self) -> None:
        """Start counting again, after a sign of life."""
        self._silent, self._due, self._cpu = 0.0, self._limit / 2, 0.0
        self._sample: _Sample | None = None

    def is_stall(self) -> bool:
        """Whether the harness has shown no sign of life for the whole limit. Call it often."""
        gap = time.monotonic() - self._last_look
        self._last_look += gap
        if gap < _LONGEST_GAP:
            self._silent += gap
        if self._silent < self._due:
            return False
        is_first = self._sample is None
        if self._has_worked() or self._has_live_child():
            self.reset()
            return False
        # Without counters, a process that has ended leaves no trace, so samples must be frequent.
        self._due = self._limit if _has_io_counters() else self._silent + min(_SAMPLE_GAP, self._limit / 20)
        return self._silent >= self._limit and not is_first

    def _has_worked(self) -> bool:
        """Whether its tools have written anything, or used enough CPU, since the last sample."""
        before, self._sample = self._sample, self._measure()
        if before is None:
            return False
        for pid, (used, wrote) in self._sample.items():
            used_before, wrote_before = before.get(pid, (0, 0))
            self._cpu += max(0, used - used_before)
            if wrote > wrote_before and (pid in before or _has_io_counters()):
                return True
        return self._cpu > max(_CLOCK_TICKS, _BUSY_SHARE * self._limit / 2)

    def _measure(self) -> _Sample:
        import psutil

        found: _Sample = {}
        for process in tree.members(self._tag):
            with suppress(psutil.Error, OSError, SystemError):
                times = process.cpu_times()
                of_children = times.children_user + times.children_system
                in_all = times.user + times.system + of_children
                # A vendor's harness runs timers and writes logs even while it is stuck; only its tools count.
                if self._is_harness(process.cmdline()):
                    found[process.pid] = of_children, 0
                elif _has_io_counters():
                    found[process.pid] = in_all, process.io_counters().write_chars
                else:
                    sizes = (files.size(Path(each.path)) for each in process.open_files())
                    found[process.pid] = in_all, sum(sizes)
        return found

    def _is_harness(self, argv: list[str]) -> bool:
        """Whether a command line is the harness's, run directly or through an interpreter."""
        program, script = self._quirks.program, self._quirks.script
        # The program may be `.claude-wrapped` or `codex.js`, but `pip` is not `pi`.
        patterns = [rf"(^|/)\.*{re.escape(program)}([-_. ][^/]*)?$" if program else "", script]
        paths = [word for word in argv if not word.startswith("-")][:2]
        return any(re.search(pattern, path) for pattern in patterns if pattern for path in paths)


class Complaints:
    """Finds a hopeless failure, such as a refused key, in a harness's plain-text output.

    Some harnesses say only there that they are retrying in vain, and would go on for minutes or for ever.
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
        source.skip_to_last(_RECENT)
        for raw in source.lines():
            line = raw[:2000].decode("utf-8", "replace").strip()
            futile, is_retry = failures.futile(line), failures.is_retry(line)
            if futile and line not in (files.read_text(self._prompt) or ""):
                self._weigh(futile, _weight(line, futile))
            elif is_report and line and not is_retry:
                self.clear()

    def failure(self) -> Failed | None:
        """The failure, once the harness has insisted on it."""
        return self._failure if time.monotonic() - self._since > _PATIENCE else None

    def _weigh(self, futile: Failed, weight: int) -> None:
        self._weight += weight
        if self._weight >= _ENOUGH and not self._failure:
            self._failure, self._since = futile, time.monotonic()


def _weight(line: str, failure: Failed) -> int:
    """How strongly a line says that the harness itself has met the failure."""
    if failures.is_retry(line):
        return _ENOUGH
    if re.search(_ERROR, line):
        return 2
    return 1 if failure.reason == "quota" else 0
