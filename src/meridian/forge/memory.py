"""What a forge has answered before, so that a later process need only ask whether it has changed.

The answers say who may start work, so they are kept under the user's home, which a confined agent cannot write.
"""

import hashlib
import json
import os
import time
from contextlib import suppress

from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import user_folder
from meridian.text import encode

_UNUSED_SECONDS = 14 * 86400


class Memory:
    """One file for each key. Any of them may be lost, and a home that cannot be written only keeps none."""

    def __init__(self) -> None:
        self._folder = user_folder() / "forge" / "answers"
        self._next_sweep = 0.0

    def get(self, key: str) -> Json:
        path = self._folder / digest(key)
        try:
            os.utime(path)
            return files.read_json(path)
        except OSError:
            return {}

    def put(self, key: str, value: Json) -> None:
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.replace(self._folder / digest(key), json.dumps(value), mode=0o600)
            self._sweep()

    def _sweep(self) -> None:
        """Delete what has long been unused, at most once a day."""
        now = time.time()
        if now < self._next_sweep:
            return
        self._next_sweep = now + 86400
        for path in self._folder.iterdir():
            if path.stat().st_mtime < now - _UNUSED_SECONDS:
                path.unlink()


def digest(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()[:32]
