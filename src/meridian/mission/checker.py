"""Run checks on versions of a mission's work, side by side and each in a fresh checkout."""

import os
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

from meridian.mission.record import Mission
from meridian.verify import gate as gates
from meridian.verify.checks import CheckResult
from meridian.verify.gate import Gate
from meridian.workspace.versions import Version

# Callers keep to the plan's `parallel`. A thread is made only when none is idle.
_MOST_THREADS = 256


class Run(NamedTuple):
    failure: Future[CheckResult | None]
    """The first check that failed; None if all passed."""
    unwanted: threading.Event
    """An event that stops the checks when it is set."""

    @property
    def has_failed(self) -> bool:
        return self.failure.done() and bool(self.failure.exception() or self.failure.result())


class Checker:
    """Runs checks in threads, within a `with` block whose end stops them and removes their checkouts.

    Passes are remembered only in memory, since an agent can write the project's files.
    """

    def __init__(self, mission: Mission) -> None:
        self.run_ended = threading.Event()
        """Set each time that a run ends."""
        self._mission = mission
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._closing = False
        self._passed: dict[str, list[Gate]] = {}
        """By the id of a tree, the gates that have passed on it."""
        self._log_lock = threading.Lock()

    def __enter__(self) -> Self:
        for left_by_a_crash in self._mission.folder.glob("checks-*.log"):
            left_by_a_crash.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._threads.shutdown(cancel_futures=True)

    def start(self, version: Version, gate: Gate) -> Run:
        """Start the checks, unless they have passed on the same tree already."""
        unwanted = threading.Event()
        has_passed = self._passes(version, gate) and not self.not_yet_passed(version, gate)
        if not (gate.is_empty or has_passed):
            failure = self._threads.submit(self._check, version, gate, unwanted)
        else:
            failure = Future[CheckResult | None]()
            failure.set_result(None)
        failure.add_done_callback(lambda _: self.run_ended.set())
        return Run(failure, unwanted)

    def not_yet_passed(self, version: Version, gate: Gate) -> list[str]:
        """The gate's commands that have not yet passed on this tree with the gate's other settings."""
        passed = {command for each in self._passes(version, gate) for command in each.commands}
        return [command for command in gate.commands if command not in passed]

    def _passes(self, version: Version, gate: Gate) -> list[Gate]:
        """The gates that have passed on this tree, and differ from this one at most in their commands."""
        terms = gate._replace(commands=())
        return [each for each in self._passed.get(version.tree, ()) if each._replace(commands=()) == terms]

    def _check(self, version: Version, gate: Gate, unwanted: threading.Event) -> CheckResult | None:
        def keep_going() -> bool:
            return not (unwanted.is_set() or self._closing)

        # Each run has a log of its own until it ends, so that the lines of two runs do not mix.
        log = self._mission.folder / f"checks-{os.urandom(4).hex()}.log"
        try:
            checked = gates.check(self._mission.project, version.id, gate._replace(log=log), keep_going)
            if gate.log and keep_going():
                self._append(log, gate.log)
        finally:
            log.unlink(missing_ok=True)
        failure = next((result for result in checked.results if not result.passed), None)
        if not failure:
            self._passed.setdefault(version.tree, []).append(gate)
        return failure

    def _append(self, part: Path, whole: Path) -> None:
        if part.exists():
            with self._log_lock, open(part, "rb") as source, open(whole, "ab") as target:
                shutil.copyfileobj(source, target)
