"""Find and end the processes of one run.

A process is ours if its environment carries our mark, or if it descends from one that does. No recorded PID is ever
signalled, so a reused one cannot be hit. A process with another mark belongs to another spawn, as does all below it.
"""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

MARK = "MERIDIAN_MARK"
_PR_SET_CHILD_SUBREAPER = 36


def new_mark() -> str:
    return os.urandom(8).hex()


def become_subreaper() -> bool:
    """On Linux, inherit orphaned descendants, even those that dropped the mark. False where that is not offered."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def reap() -> bool:
    """Collect this process's dead children. Returns whether any still live."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def members(mark: str, *, own_children: bool = False) -> list["Process"]:
    """The live processes of a run. `own_children` adds those that this process inherited as subreaper."""
    import psutil

    marks: dict[int, str | None] = {}
    children: dict[int, list[Process]] = {}
    found: list[Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            marks[pid] = process.environ().get(MARK)
            if marks[pid] == mark:
                found.append(process)
    parents = [process.pid for process in found] + [os.getpid()] * own_children
    while parents:
        unmarked = [child for child in children.pop(parents.pop(), []) if marks.get(child.pid) is None]
        found += unmarked
        parents += (child.pid for child in unmarked)
    return found


def end(mark: str, grace: float, *, own_children: bool = False) -> None:
    """TERM every process of a run, and KILL what is left after `grace` seconds."""
    import psutil

    deadline = time.monotonic() + grace
    told: set[Process] = set()
    # A process that has been told stays ours, although its marked parent may have died since.
    while alive := {*members(mark, own_children=own_children), *filter(_lives, told)}:
        overdue = time.monotonic() - deadline
        for process in alive if overdue > 0 else alive - told:
            with suppress(psutil.Error):
                process.kill() if overdue > 0 else process.terminate()
        if overdue > 5:
            return  # Stuck in the kernel, or run by another user: nothing more can be done.
        told |= alive
        pause = max(deadline, time.monotonic() + 0.05)
        while any(map(_lives, told)) and time.monotonic() < pause:
            time.sleep(0.01)


def _lives(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
