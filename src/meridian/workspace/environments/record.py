"""What has been reproduced in a worktree. It is kept in the worktree's git folder, where no sandbox can write."""

import os
from pathlib import Path

from meridian.shapes import as_list, as_object
from meridian.store import files
from meridian.workspace.git import Repository


class Record:
    def __init__(self, worktree: Repository) -> None:
        self._path = worktree.git_dir / "meridian-environments.json"
        stored = files.read_json(self._path)
        self.made: list[str] = as_list(stored.get("made"))
        """The paths of the copies. A copy that exists is complete."""
        self.virtualenvs: dict[str, str] = as_object(stored.get("virtualenvs"))
        """The path of each virtualenv's copy, by the real path of the user's virtualenv."""
        self.poetry: dict[str, str] = as_object(stored.get("poetry"))
        """For each Poetry project, the virtualenv that it uses in the user's checkout; empty if it has none."""
        self.installed: dict[str, str] = as_object(stored.get("installed"))
        """For each update, the digest of the inputs that its environment agrees with."""
        self._saved = self._content()

    def save(self) -> None:
        if (content := self._content()) != self._saved:
            files.replace_json(self._path, content)
            self._saved = content

    def launchers(self, copy: Path) -> Path:
        """The folder that stands for a copied virtualenv's `bin` on an agent's PATH."""
        import zlib

        return self._path.with_name(f"meridian-bin-{zlib.crc32(os.fsencode(copy)):x}")

    def _content(self) -> dict[str, object]:
        return {
            "made": list(self.made),
            "virtualenvs": dict(self.virtualenvs),
            "poetry": dict(self.poetry),
            "installed": dict(self.installed),
        }
