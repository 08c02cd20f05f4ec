"""Answer an ACP agent's requests by the spawn's permission level, since nobody is there to ask."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from acp import schema

from meridian.config.choices import Level
from meridian.shapes import as_object, as_text
from meridian.store import files

_READING = ("read", "search", "think")
_EDITING = ("edit", "delete", "move")
_PATH_KEYS = ("path", "file_path", "filePath", "filepath")


class Permissions(NamedTuple):
    level: Level
    writable: Sequence[Path]

    def objection(self, call: schema.ToolCallUpdate) -> str | None:
        """Why the call is denied; None if it is allowed."""
        if self.level == "full-access" or call.kind in _READING:
            return None
        if self.level == "read-only":
            return "this spawn is read-only"
        paths = _paths(call)
        if outside := next((path for path in paths if not self._may_write(path)), None):
            return f"{outside} is outside the project"
        if call.kind in ("execute", "fetch") or (call.kind in _EDITING and paths):
            return None
        return "the request does not say what it would change, so it needs full access"

    def _may_write(self, path: str) -> bool:
        real = None if "\0" in path else files.real_path(os.path.expanduser(path))
        return bool(real and any(real.is_relative_to(folder.resolve()) for folder in self.writable))


def _paths(call: schema.ToolCallUpdate) -> list[str]:
    named = (as_text(as_object(call.raw_input).get(key)) for key in _PATH_KEYS)
    diffs = (each.path for each in call.content or () if isinstance(each, schema.FileEditToolCallContent))
    return [*(each.path for each in call.locations or ()), *diffs, *filter(None, named)]
