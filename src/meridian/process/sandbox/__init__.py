"""Run a command under the OS's sandbox: Seatbelt on macOS, and on Linux bubblewrap, or else Landlock.

Harnesses, checks, set-up commands and the worker's commands all go through `wrap`. A `Policy` says what they may do.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from meridian.errors import MeridianError
from meridian.process import entry_points
from meridian.process.programs import trusted_path, which
from meridian.process.sandbox.policy import Policy, resolve
from meridian.store import files
from meridian.store.project import user_folder

__all__ = ["CHOICE", "INSTALL", "Policy", "Sandbox", "available", "entrance", "find", "probe", "require", "wrap"]

INSTALL = (
    "Install bubblewrap (`apt install bubblewrap`) and allow unprivileged user namespaces, "
    "or use Linux 5.19 or later with Landlock turned on."
)
CHOICE = "MERIDIAN_OS_SANDBOX"
"""The variable that names the only kind of sandbox to try."""

Kind = Literal["seatbelt", "bubblewrap", "landlock", "landlock-alone"]
"""The kinds of sandbox. `landlock` also uses user namespaces, and `landlock-alone` does not."""
_NAMES: dict[Kind, str] = {
    "seatbelt": "Seatbelt",
    "bubblewrap": "bubblewrap",
    "landlock": "Landlock",
    "landlock-alone": "Landlock without namespaces",
}


class Sandbox(NamedTuple):
    """A kind of sandbox that works on this machine."""

    kind: Kind
    program: str = ""
    """The path of `bwrap`, for bubblewrap."""

    @property
    def name(self) -> str:
        return _NAMES[self.kind]

    @property
    def is_partial(self) -> bool:
        """True if it can neither protect a path inside a writable folder, nor limit the network to some hosts."""
        return self.kind == "landlock-alone"


def available() -> str | None:
    """The name of a sandbox that works here, if any."""
    return found.name if (found := find()) else None


def require(purpose: str) -> Sandbox:
    if found := find():
        return found
    raise MeridianError(f"{purpose} needs an OS sandbox, and none works on this machine", INSTALL)


@cache
def find() -> Sandbox | None:
    """The best sandbox that works here. The result of `probe` is reused until the machine changes."""
    noted = files.read_json(user_folder() / "sandbox.json")
    if noted.get("machine") == _machine() and noted.get("kind") in _NAMES:
        return Sandbox(noted["kind"], _bwrap())
    return probe()


def probe() -> Sandbox | None:
    """Try each kind of sandbox out, since containers and distributions often forbid namespaces."""
    kinds: list[Kind] = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock", "landlock-alone"]
    chosen = os.environ.get(CHOICE)
    candidates = (Sandbox(kind, _bwrap()) for kind in kinds if not chosen or kind == chosen)
    found = next(filter(_works, candidates), None)
    if found:
        with suppress(OSError):
            files.replace_json(user_folder() / "sandbox.json", {"machine": _machine(), "kind": found.kind})
    return found


def wrap(argv: Sequence[str], policy: Policy, sandbox: Sandbox | None = None) -> list[str]:
    """The command line that runs `argv` under the policy. Its environment needs `policy.variables` too."""
    sandbox = sandbox or require("this command")
    if policy.hosts is None:
        return _command(sandbox, argv, policy)
    if sandbox.is_partial:
        raise MeridianError(
            f"{sandbox.name} cannot limit the network to some hosts", f"{INSTALL} Or set sandbox.network to open."
        )
    # The gateway runs outside. Inside, the listener opens the ports at which the command reaches it.
    inside = entry_points.bare_command("sandbox-listener", *argv)
    python, *gateway = entry_points.command("sandbox-gateway", " ".join(policy.hosts))
    # With -I it ignores PYTHONPATH, which may lead to the agent's files.
    return [python, "-I", *gateway, *_command(sandbox, inside, policy)]


def entrance(argv: Sequence[str], policy: Policy) -> Callable[[], None] | None:
    """A function that puts a newly forked process in the sandbox; None if the caller must use `wrap` instead.

    Only Landlock can do this. It is quicker than `wrap`, which has to start another Python.
    """
    sandbox = require("this command")
    if policy.hosts is not None or sandbox.kind not in ("landlock", "landlock-alone"):
        return None
    from meridian.process.sandbox import landlock, restrict

    rules = landlock.rules(policy, resolve(policy, argv), has_namespaces=not sandbox.is_partial)
    return lambda: restrict.apply(rules)


def _command(sandbox: Sandbox, argv: Sequence[str], policy: Policy) -> list[str]:
    paths = resolve(policy, argv)
    if sandbox.kind == "seatbelt":
        from meridian.process.sandbox import seatbelt

        return [*seatbelt.command(policy, paths), "--", *argv]
    if sandbox.kind == "bubblewrap":
        from meridian.process.sandbox import bubblewrap

        return [*bubblewrap.command(sandbox.program, policy, paths), "--", *argv]
    from meridian.process.sandbox import landlock

    rules = landlock.rules(policy, paths, has_namespaces=not sandbox.is_partial)
    return entry_points.bare_command("sandbox-restrict", *rules, "--", *argv)


def _works(sandbox: Sandbox) -> bool:
    import subprocess

    if sandbox.kind == "bubblewrap" and not sandbox.program:
        return False
    try:
        argv = wrap(["/bin/sh", "-c", ":"], Policy("/"), sandbox)
        return subprocess.run(argv, input=b"", capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _bwrap() -> str:
    return which("bwrap", os.pathsep.join(trusted_path())) or ""


def _machine() -> str:
    """Text that differs if another sandbox might work now: after a reboot, in a container, or with another `bwrap`."""
    parts = [os.environ.get(CHOICE, ""), sys.platform, os.uname().release, str(os.getuid()), _bwrap()]
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as boot:
        parts += [boot.read().strip().decode(), os.readlink("/proc/self/ns/mnt")]
    with suppress(OSError):
        parts.append(str(os.stat(_bwrap()).st_mtime_ns))
    return " ".join(parts)
