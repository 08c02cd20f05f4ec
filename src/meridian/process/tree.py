"""Find and end the processes of one run.

Each run has a random tag, which its processes inherit in their environment. A process belongs to the run if it has that
tag, descends from one that belongs, or is in a session that such a one leads. No recorded PID is ever signalled, so a
reused one cannot be hit. A process with another tag belongs to another spawn, as does everything below it.
"""

import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from psutil import Process

TAG = "MERIDIAN_MARK"
"""The variable that holds a process's tag."""
_LABEL_PREFIX = "meridian:"
_PR_SET_CHILD_SUBREAPER = 36
# A process that outlives KILL for this long is stuck in the kernel, or run by another user.
_GIVE_UP_SECONDS = 5


class _Ancestry(NamedTuple):
    parent: int
    session: int


def new_tag() -> str:
    """A new process tag."""
    return os.urandom(8).hex()


def label(tag: str, program: str) -> str:
    """A program name ($0) that carries the tag.

    It is for `sh` and `tail`, because macOS hides the environment of its own programs.
    """
    return f"{_LABEL_PREFIX}{tag}/{program}"


def become_subreaper() -> bool:
    """Become the parent of every descendant that loses its own. False where that is not offered, as on macOS."""
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def reap() -> bool:
    """Collect this process's dead children. Returns whether any child is still alive."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def members(
    tag: str, *, own_children: bool = False, own_session: bool = False, known: Collection["Process"] = ()
) -> list["Process"]:
    """The live processes of a run, other than this one.

    `own_children` adds this process's untagged children, which as a subreaper it may have inherited. `own_session` adds
    the untagged processes of the session that it leads. `known` are members that an earlier call found: they still
    count, although the process that connected them to the run may have died since.
    """
    import psutil

    found: list[Process] = []
    untagged: dict[Process, _Ancestry] = {}
    pids = set(psutil.pids())
    for pid in pids - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                ancestry = _Ancestry(process.ppid(), os.getsid(pid))
            its_tag = _tag_of(process)
            if its_tag == tag or (its_tag is None and process in known):
                found.append(process)
            elif its_tag is None:
                untagged[process] = ancestry

    # The id of a session is not given out again while the session has a member, so it outlasts its leader.
    not_reused = {process.pid for process in known if process.pid not in pids or process.is_running()}
    parents = {process.pid for process in found} | not_reused
    sessions = set(parents)
    if own_children:
        parents.add(os.getpid())
    if own_session:
        sessions.add(os.getpid())
    while True:
        related = [
            process
            for process, ancestry in untagged.items()
            if ancestry.parent in parents or ancestry.session in sessions
        ]
        if not related:
            return found
        for process in related:
            del untagged[process]
            parents.add(process.pid)
            sessions.add(process.pid)
        found += related


def end(tag: str, grace: float, *, own_children: bool = False, own_session: bool = False) -> None:
    """Send TERM to every process of a run, and KILL to those that are left after `grace` seconds."""
    import psutil

    deadline = time.monotonic() + grace
    signalled: set[Process] = set()
    while alive := set(members(tag, own_children=own_children, own_session=own_session, known=signalled)):
        overdue = time.monotonic() - deadline
        for process in alive:
            with suppress(psutil.Error):
                if overdue > 0:
                    process.kill()
                elif process not in signalled:
                    process.terminate()
        if overdue > _GIVE_UP_SECONDS:
            return
        signalled |= alive
        next_scan = max(deadline, time.monotonic() + 0.05)
        while any(map(_is_alive, signalled)) and time.monotonic() < next_scan:
            time.sleep(0.01)


def kill_group(leader: int) -> None:
    """Kill the process group of a child. The child must not be reaped yet, so that the id is still its own."""
    import signal

    with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter if only zombies are left.
        os.killpg(leader, signal.SIGKILL)


def _tag_of(process: "Process") -> str | None:
    """The tag in a process's environment, or else in its label."""
    import psutil

    # On macOS, psutil lets a SystemError through for some processes that it may not inspect.
    with suppress(psutil.Error, OSError, SystemError):
        tag = process.environ().get(TAG)
        if tag is not None:
            return tag
        name = _program_name(process.cmdline())
        if name.startswith(_LABEL_PREFIX):
            return name.removeprefix(_LABEL_PREFIX).partition("/")[0]
    return None


def _program_name(argv: list[str]) -> str:
    """A process's $0: its first argument, or NAME in `sh -c SCRIPT NAME`."""
    index = 3 if argv[1:2] == ["-c"] else 0
    return argv[index] if index < len(argv) else ""


def _is_alive(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
