"""Turn the paths that an environment holds from the user's checkout to a worktree."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path


class Relocation:
    def __init__(self, main: Path, worktree: Path, copies: Mapping[Path, Path]) -> None:
        self._main, self._worktree = str(main), str(worktree)
        self._copies = {str(source): str(target) for source, target in copies.items()}
        self._spellings = {path: path for path in (self._main, *self._copies)}

    def add_spelling(self, path: str) -> None:
        """Recognise a path that reaches the checkout or an environment through a link."""
        if os.path.isabs(path):
            self._spellings[path] = os.path.realpath(path)

    def path(self, path: str) -> str:
        """The worktree's counterpart of an absolute path. A path that only the user's checkout has stays as it is."""
        parent = path
        while parent not in ("/", "//", ""):
            if parent in self._copies:
                return self._copies[parent] + path[len(parent) :]
            if parent == self._main:
                own = self._worktree + path[len(parent) :]
                return own if os.path.lexists(own) or not os.path.lexists(path) else path
            parent = os.path.dirname(parent)
        return path

    def text(self, text: str) -> str:
        roots = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        return re.sub(rf"""(?<![\w.-])({roots})(/[^\s'":;,)]*)?(?![\w.-])""", self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        real = self._spellings[found[1]] + (found[2] or "")
        moved = self.path(real)
        return found[0] if moved == real else moved


def rewrite(file: Path, change: Callable[[str], str]) -> None:
    """Change the text of a file in a copy. A link is left alone, since it may lead to the user's file."""
    if file.is_symlink() or not file.is_file():
        return
    old = os.fsdecode(file.read_bytes())
    if (new := change(old)) != old:
        mode = file.stat().st_mode
        file.unlink()
        file.write_bytes(os.fsencode(new))
        file.chmod(mode)
