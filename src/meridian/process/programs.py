"""Find programs, and tell whether this process is inside a sandbox."""

import os
from contextlib import suppress

_SANDBOX_SIGNS = ("MERIDIAN_SANDBOXED", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")


def which(name: str, path: str | None = None) -> str | None:
    """Like `shutil.which`, whose module is slow to import."""
    folders = [""] if "/" in name else (os.environ.get("PATH", os.defpath) if path is None else path).split(os.pathsep)
    candidates = (os.path.join(folder, name) for folder in folders)
    return next(
        (os.path.abspath(each) for each in candidates if os.path.isfile(each) and os.access(each, os.X_OK)), None
    )


def in_sandbox() -> bool:
    """Whether a process started from here would be killed with this command, or have no network."""
    if any(map(os.environ.get, _SANDBOX_SIGNS)):
        return True
    # Claude Code's, which a user may turn on.
    if os.environ.get("CLAUDECODE") and os.environ.get("SANDBOX_RUNTIME") == "1":
        return True
    # With its network on, Codex's Linux sandbox sets no variable, but it is still the first process of our namespace.
    if os.environ.get("CODEX_THREAD_ID"):
        with suppress(OSError), open("/proc/1/cmdline", "rb") as first:
            program = first.read(4096).partition(b"\0")[0]
            return b"bwrap" in program or b"sandbox" in program
    return False
