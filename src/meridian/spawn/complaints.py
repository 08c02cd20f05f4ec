"""Some harnesses say only in plain text that they are retrying in vain, and would go on for minutes or for ever.

The same words turn up in honest work, such as the names of tests. So they must be insistent, they must not come from
the task, and the harness must go on living without saying anything else.
"""

import re
import time
from pathlib import Path

from meridian.harness import failures
from meridian.harness.events import Failed
from meridian.spawn.turns import Tail
from meridian.store import files

_RETRYING = r"(?i)\b(retrying|retry in|will retry)\b"
_ERROR = r"\b(ERROR|FATAL)\b|\w*[Ee]rror:"
_ENOUGH = 4
_PATIENCE = 2.0


class Complaints:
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
