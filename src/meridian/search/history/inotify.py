"""Have Linux note which reports change."""

import ctypes
import errno
import os
import struct
from contextlib import suppress
from pathlib import Path

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 2, 4, 8, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _ONESHOT = 0x400, 0x800, 0x80000000
_GONE = _DELETE_SELF | _MOVE_SELF
# To rename a file over a report, as editors do, changes the old one's count of links, which is an attribute.
_EDITED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _GONE | _ONESHOT
_FILLED = _CREATE | _MOVED_TO | _ATTRIB | _GONE | _ONESHOT
_OVERFLOW = -1
_EVENT = struct.Struct("iIII")
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a shared file system, another machine's edits make no event.
_LOCAL = (0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630)


class Watch:
    """Raises OSError whenever it cannot vouch for the reports that are not among its suspects."""

    def __init__(self, spawns: Path, numbers: list[int]) -> None:
        """`numbers` are in rising order."""
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._require_local(spawns)
        self.descriptor: int = self._checked(self._libc.inotify_init1(os.O_NONBLOCK))
        self._top = self._add(str(spawns), _MOVED_FROM | _MOVED_TO | _DELETE | _GONE)
        # The user's editors and build tools draw on the same allowance.
        allowed = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        self.last = 0
        self.suspects: set[int] = set()
        self._numbers: dict[int, int] = {}
        for number in numbers[:allowed]:
            self._follow(number, f"{spawns}/p{number}")
            self.last = number

    def drain(self) -> None:
        """Take in every change that was complete before this call."""
        with suppress(BlockingIOError):
            while events := os.read(self.descriptor, 1 << 16):
                offset = 0
                while offset < len(events):
                    watch, _, _, length = _EVENT.unpack_from(events, offset)
                    if watch in (self._top, _OVERFLOW):
                        raise OSError("a spawn's folder has moved, or too much has changed at once")
                    self.suspects.add(self._numbers[watch])
                    offset += _EVENT.size + length

    def _follow(self, number: int, folder: str) -> None:
        """Watch the report, or the folder in which it could appear. A link could lead to any file system."""
        report = f"{folder}/report.md"
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if not (os.path.islink(folder) or os.path.islink(report)):
                present = os.path.exists(report)
                watch = self._add(report, _EDITED) if present else self._add(folder, _FILLED)
                if self._numbers.setdefault(watch, number) == number and (present or not os.path.lexists(report)):
                    return
        self.suspects.add(number)

    def _add(self, path: str, mask: int) -> int:
        return self._checked(self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), ctypes.c_uint32(mask)))

    def _require_local(self, folder: Path) -> None:
        status = (ctypes.c_ulong * 32)()
        self._checked(self._libc.statfs(os.fsencode(folder), status))
        if status[0] & 0xFFFFFFFF not in _LOCAL:
            raise OSError(errno.ENOTSUP, "not a local file system")

    @staticmethod
    def _checked(result: int) -> int:
        if result < 0:
            raise OSError(code := ctypes.get_errno(), os.strerror(code))
        return result
