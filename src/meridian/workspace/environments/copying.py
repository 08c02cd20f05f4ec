"""Copy an environment: by copy-on-write where the file system has it, and so that it can be stopped."""

import errno
import fcntl
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from meridian.workspace.environments.base import Copy, Sharing
from meridian.workspace.environments.relocation import Relocation

# The request by which Linux clones a file.
_FICLONE = 0x40049409
_POLL_SECONDS = 0.1
_LEAST_FREE_BYTES = 200 << 20
_LARGE = 1 << 20
# How ELF, Mach-O, universal Mach-O and static libraries begin.
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")


class StoppedError(Exception):
    """The time is up, or the caller no longer wants the copy."""


class Copier:
    def __init__(self, relocation: Relocation, may_go_on: Callable[[], bool], sharing: Sharing) -> None:
        self._relocation, self._may_go_on, self._sharing = relocation, may_go_on, sharing
        self._can_clone = True
        self._polled = 0.0

    def copy(self, wanted: Copy, staged: Path) -> None:
        """Copy a file or folder to `staged`. Its links are written to work once it is moved to `wanted.target`."""
        source = str(wanted.source)
        if not wanted.source.is_dir():
            self._file(source, str(staged), os.stat(source))
            return
        pending = [""]
        while pending:
            inner = pending.pop()
            os.mkdir(f"{staged}{inner}")
            for entry in list(os.scandir(source + inner)):
                if not inner and entry.name in wanted.skip:
                    continue
                name = f"{inner}/{entry.name}"
                self._stop_if_due(staged)
                if entry.is_symlink():
                    os.symlink(self._link(wanted, name), f"{staged}{name}")
                elif entry.is_dir():
                    pending.append(name)
                elif entry.is_file():
                    self._file(entry.path, f"{staged}{name}", entry.stat())

    def _stop_if_due(self, staged: Path) -> None:
        if time.monotonic() - self._polled < _POLL_SECONDS:
            return
        if not self._may_go_on():
            raise StoppedError
        if shutil.disk_usage(staged).free < _LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        self._polled = time.monotonic()

    def _link(self, wanted: Copy, name: str) -> str:
        """The target for the copy of a link: the worktree's file if it has one, and else the original target."""
        text = os.readlink(f"{wanted.source}{name}")
        leads_to = os.path.normpath(os.path.join(os.path.dirname(f"{wanted.source}{name}"), text))
        if os.path.isabs(text) and os.path.isdir(text):
            leads_to = os.path.realpath(text)
        moved = self._relocation.path(leads_to)
        if moved == leads_to:
            return text if os.path.isabs(text) else leads_to
        return os.path.relpath(moved, os.path.dirname(f"{wanted.target}{name}"))

    def _file(self, source: str, target: str, status: os.stat_result) -> None:
        if self._is_shareable(source, status):
            with suppress(OSError):
                os.link(source, target)
                return
        if sys.platform == "darwin":
            self._can_clone = self._can_clone and _clonefile()(os.fsencode(source), os.fsencode(target), 0) == 0
            if not self._can_clone:
                shutil.copy2(source, target)
        else:
            self._file_on_linux(source, target, status)

    def _file_on_linux(self, source: str, target: str, status: os.stat_result) -> None:
        """Clone or copy one file. `shutil.copy2` cannot clone, and takes twice as long over many small files."""
        old = os.open(source, os.O_RDONLY)
        try:
            new = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode))
            try:
                self._can_clone = self._can_clone and _cloned(old, new)
                left = 0 if self._can_clone else status.st_size
                while left > 0 and (sent := os.sendfile(new, old, None, left)):
                    left -= sent
                # Keep the file's time, or Python would take its bytecode for stale.
                os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
            finally:
                os.close(new)
        finally:
            os.close(old)

    def _is_shareable(self, source: str, status: os.stat_result) -> bool:
        if self._sharing == "nothing" or status.st_nlink == 1:
            return False
        if self._sharing == "all":
            return True
        if status.st_size < _LARGE:
            return False
        with open(source, "rb") as file:
            return file.read(4) in _COMPILED


def _cloned(old: int, new: int) -> bool:
    try:
        fcntl.ioctl(new, _FICLONE, old)
    except OSError:
        return False
    return True


@cache
def _clonefile() -> Callable[[bytes, bytes, int], int]:
    import ctypes

    return ctypes.CDLL(None).clonefile
