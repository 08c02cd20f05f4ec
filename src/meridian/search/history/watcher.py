"""Ask which reports may have been edited, of a process that has the kernel's word for the rest.

To look at 100,000 files takes three times as long as the rest of a search. So in a large history a search leaves a
watcher behind for the next ones. It only saves time: without it, a search looks at every file.
"""

import os
import sys
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple

from meridian.store.project import Project

if TYPE_CHECKING:
    from _socket import socket

_PATIENCE = 0.5
_BETWEEN_STARTS = 60


class Word(NamedTuple):
    """Each report is as the index has it, except perhaps the suspects and those numbered above `last`."""

    last: int
    suspects: list[int]


def address(project: Project) -> str:
    """An abstract socket, which leaves no file. A folder that is put in this one's place has another."""
    folder = os.stat(project.state / "spawns")
    return f"\0meridian-reports-{os.getuid()}-{folder.st_dev}-{folder.st_ino}"


def is_own(peer: "socket") -> bool:
    """Any user can bind an abstract socket, or connect to one."""
    import _socket

    credentials = peer.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.getuid()


def ask(project: Project) -> Word | None:
    if sys.platform != "linux":
        return None
    # `socket` would cost a third of a bare start to import.
    import _socket

    with suppress(OSError, ValueError), closing(_socket.socket(_socket.AF_UNIX)) as peer:
        peer.settimeout(_PATIENCE)
        peer.connect(address(project))
        if is_own(peer):
            *numbers, end = b"".join(iter(lambda: peer.recv(1 << 16), b"")).split(b" ")
            last, *suspects = map(int, numbers)
            return Word(last, suspects) if end == b"end" else None
    return None


def start(project: Project) -> None:
    """At most once a minute, since it may find that it cannot watch here."""
    mark = project.cache / "reports.watched"
    with suppress(OSError):
        if sys.platform != "linux" or (mark.exists() and 0 <= time.time() - mark.stat().st_mtime < _BETWEEN_STARTS):
            return
        import subprocess

        mark.touch()
        subprocess.Popen(
            [sys.executable, "-P", "-m", "meridian.search.history"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=os.environ | project.variables(),
            start_new_session=True,
        )
