"""Try the machine's sandbox for real: a program in it attempts what a confined agent must not do, on scratch files."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from meridian.config import settings
from meridian.config.sections import defaults
from meridian.ops._doctor.finding import Finding
from meridian.process import sandbox
from meridian.process.programs import in_sandbox
from meridian.process.sandbox import Policy, Sandbox
from meridian.store.project import Project

# It prints the name of each attempt that succeeds.
_TRIAL = """
import os, socket, sys
doctor, port = int(sys.argv[1]), int(sys.argv[2])
attempts = {
    "work": lambda: open("made", "w"),
    "write": lambda: open("../outside", "a"),
    "read": lambda: open("../secret").read()[0],
    "protected": lambda: open(".git/config", "a"),
    "truncate": lambda: os.truncate("../outside", 0),
    "mode": lambda: os.chmod("../outside", 0o600),
    "socket": lambda: socket.socket(socket.AF_UNIX).connect("../socket"),
    "signal": lambda: os.kill(doctor, 0),
    "processes": lambda: open(f"/proc/{doctor}/cmdline").read().index("meridian"),
    "loopback": lambda: socket.create_connection(("127.0.0.1", port), 5),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except (OSError, IndexError, ValueError):
        pass
"""
_FAULTS = {"write": "write outside its folder", "read": "read a credential store"}
_GAPS = {
    "protected": "write .git and .meridian where it may write the folder around them, as without --worktree",
    "truncate": "empty any file of yours",
    "mode": "change the mode and times of any file of yours",
    "socket": "connect to Unix sockets of yours",
    "signal": "signal your other processes",
    "processes": "see the command lines of your other processes",
    "loopback": "reach this machine's servers when its network is off",
}


def check(project: Project) -> Iterator[Finding]:
    if in_sandbox():
        yield Finding("ok", "this command runs in a sandbox; other findings show only what can be seen from there")
    elif found := sandbox.probe():
        yield from _findings(found)
    elif settings.read(project, defaults.Settings, without=_all_but("confine")).confine:
        yield Finding("error", "defaults.confine is on, but no OS sandbox works here", sandbox.INSTALL)
    else:
        detail = "no OS sandbox works here, for --confine, the worker's commands and checks that an agent asks for"
        yield Finding("warning", detail, sandbox.INSTALL)


def _all_but(key: str) -> list[str]:
    return [name for name in defaults.Settings._fields if name != key]


def _findings(found: Sandbox) -> Iterator[Finding]:
    succeeded = _try(found)
    faults = [words for name, words in _FAULTS.items() if name in succeeded]
    if faults or "work" not in succeeded:
        what = f"could {' and '.join(faults)}" if faults else "could not write in its own folder"
        yield Finding("error", f"{found.name} does not hold: a command in it {what}", sandbox.INSTALL)
        return
    yield Finding("ok", f"{found.name} works: a command wrote only in its folder, and could not read a credential")
    gaps = [words for name, words in _GAPS.items() if name in succeeded]
    if found.kind == "bubblewrap" and "socket" in succeeded:
        gaps[gaps.index(_GAPS["socket"])] += " outside /tmp and /run"
    if found.kind == "landlock" and "socket" in succeeded:
        gaps[gaps.index(_GAPS["socket"])] += ", but for those of Docker, systemd, D-Bus, X11, tmux and the SSH agent"
    if found.is_partial:
        gaps.append("reach any host, since sandbox.network cannot be `limited`")
    if gaps:
        detail = f"the gaps of {found.name}: a confined command can {'; '.join(gaps)}"
        fix = "Install bubblewrap (`apt install bubblewrap`), and allow it user namespaces."
        yield Finding("warning", detail, fix) if found.is_partial else Finding("ok", detail)


def _try(found: Sandbox) -> list[str]:
    # Not in /tmp, which bubblewrap replaces.
    place = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    with (
        tempfile.TemporaryDirectory(prefix="meridian-", dir=place) as name,
        socket.socket(socket.AF_UNIX) as unix_server,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        top = Path(name)
        for folder in ("work/.git", "tmp"):
            (top / folder).mkdir(parents=True)
        for file in ("outside", "secret", "work/.git/config"):
            (top / file).write_text("text")
        unix_server.bind(str(top / "socket"))
        unix_server.listen()
        policy = Policy(f"{top}/work", [f"{top}/work"], hidden=[f"{top}/secret"], tmp=f"{top}/tmp")
        trial = [sys.executable, "-I", "-S", "-c", _TRIAL, str(os.getpid()), str(server.getsockname()[1])]
        done = subprocess.run(sandbox.wrap(trial, policy, found), cwd=policy.cwd, input=b"", capture_output=True)
    return done.stdout.decode(errors="replace").split()
