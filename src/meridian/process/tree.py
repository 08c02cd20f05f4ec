"""Find and end the processes of one run.

A process is ours if it carries our mark, or descends from one that does, or is in a session that one leads. No recorded
PID is ever signalled, so a reused one cannot be hit. A process with another mark belongs to another spawn, as does all
below it.
"""

import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

MARK = "MERIDIAN_MARK"
_LABEL = "meridian:"
_PR_SET_CHILD_SUBREAPER = 36


def new_mark() -> str:
    return os.urandom(8).hex()


def label(mark: str, program: str) -> str:
    """A name ($0) that carries the mark, for `sh` and `tail`: macOS hides the environment of its own programs."""
    return f"{_LABEL}{mark}/{program}"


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


def members(mark: str, *, own_children: bool = False, known: Collection["Process"] = ()) -> list["Process"]:
    """The live processes of a run.

    `own_children` adds those that this process inherited as subreaper. Those `known` from a look a moment ago still
    count, although the process that led to them may have died since.
    """
    import psutil

    found: list[Process] = []
    unmarked: dict[Process, tuple[int, int]] = {}
    pids = set(psutil.pids())
    # The id of a session is not given out again while the session has a member, so it outlasts its leader.
    leaders = {process.pid for process in known if process.pid not in pids or process.is_running()}
    for pid in pids:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                    continue
                parent, session = process.ppid(), os.getsid(pid)
            if (theirs := _mark_of(process)) == mark or (theirs is None and process in known):
                found.append(process)
            elif theirs is None:
                unmarked[process] = parent, session
    ours = {process.pid for process in found} | leaders
    adopter = os.getpid() if own_children else None
    while more := [each for each, kin in unmarked.items() if kin[0] == adopter or not ours.isdisjoint(kin)]:
        for process in more:
            del unmarked[process]
            ours.add(process.pid)
        found += more
    return found


def end(mark: str, grace: float, *, own_children: bool = False) -> None:
    """TERM every process of a run, and KILL what is left after `grace` seconds."""
    import psutil

    deadline = time.monotonic() + grace
    told: set[Process] = set()
    while alive := {*members(mark, own_children=own_children, known=told)}:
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


def kill_group(leader: int) -> None:
    """For the group of a child that is not yet reaped, so that the id is still its own."""
    import signal

    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter if only zombies are left.
        os.killpg(leader, signal.SIGKILL)


def _mark_of(process: "Process") -> str | None:
    import psutil

    # On macOS, psutil lets a SystemError through for some processes that it may not inspect.
    with suppress(psutil.Error, OSError, SystemError):
        if (mark := process.environ().get(MARK)) is not None:
            return mark
        argv = process.cmdline()
        name = "".join(argv[3:4] if argv[1:2] == ["-c"] else argv[:1])
        return name.removeprefix(_LABEL).partition("/")[0] if name.startswith(_LABEL) else None


def _lives(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
