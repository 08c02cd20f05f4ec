"""Write the events of a test run to the file that `watching.py` names, one line of JSON each."""

from __future__ import annotations

import json
import os
from contextlib import suppress

FILE = "MERIDIAN_TEST_EVENTS"
THOROUGH = "MERIDIAN_TEST_THOROUGH"
OWNER = "MERIDIAN_TEST_OWNER"
"""The id of the process whose run is under way. It tells a runner that a test started to record nothing."""
_LONGEST_ERROR = 4000


class Run:
    """One run of a test runner, from its beginning to its end."""

    current: Run | None = None

    def __init__(self, runner: str) -> None:
        self.is_thorough = THOROUGH in os.environ
        self._runner = runner
        self._pid = os.getpid()
        self._file = os.environ[FILE]
        # Tests replace functions of `os` and `json` with mocks, so the real ones are kept.
        self._open, self._append, self._close, self._getpid = os.open, os.write, os.close, os.getpid
        self._encode = json.JSONEncoder().encode

    @classmethod
    def begin(cls, runner: str) -> Run | None:
        """Begin a run. None if nobody watches, or inside another run. A process that replaced itself begins anew."""
        pid = str(os.getpid())
        if cls.current or FILE not in os.environ or os.environ.get(OWNER, pid) != pid:
            return None
        os.environ[OWNER] = pid
        cls.current = run = cls(runner)
        run._write("begin")
        return run

    def test(self, test_id: str, file: str, name: str, outcome: str, error: str = "") -> None:
        """Record a result, in place of any earlier one for this id. Paths are absolute, also within the id."""
        self._write("test", id=test_id, file=file, name=name, outcome=outcome, error=error[-_LONGEST_ERROR:])

    def unloaded(self, file: str, error: str) -> None:
        self._write("unloaded", file=file, error=error[-_LONGEST_ERROR:])

    def stopped(self, reason: str) -> None:
        """Record that the run was cut short. The reason completes "the run did not finish: "."""
        self._write("stopped", error=reason)

    def end(self) -> None:
        if Run.current is self and self._getpid() == self._pid:
            self._write("end")
            Run.current = None
            os.environ.pop(OWNER, None)

    def _write(self, kind: str, **fields: str) -> None:
        if self._getpid() != self._pid:
            return  # A forked child has a copy of this object.
        line = self._encode({"kind": kind, "runner": self._runner, "run": str(self._pid), **fields}) + "\n"
        # The file is opened each time, because tests close descriptors that they do not know, or count them.
        with suppress(OSError):
            descriptor = self._open(self._file, os.O_WRONLY | os.O_APPEND)
            try:
                self._append(descriptor, line.encode())
            finally:
                self._close(descriptor)
