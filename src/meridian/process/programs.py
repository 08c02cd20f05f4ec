"""Find programs, and tell whether this process is inside a sandbox."""

import os
from contextlib import suppress

_SANDBOX_VARIABLES = ("MERIDIAN_SANDBOXED", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")


def which(name: str, path: str | None = None) -> str | None:
    """Like `shutil.which`, whose module is slow to import."""
    search_path = os.environ.get("PATH", os.defpath) if path is None else path
    candidates = [name] if "/" in name else [os.path.join(folder, name) for folder in search_path.split(os.pathsep)]
    for candidate in candidates:
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return os.path.abspath(candidate)
    return None


def in_sandbox() -> bool:
    """True inside a sandbox, where a process that we start would be killed with this one, or have no network."""
    if any(map(os.environ.get, _SANDBOX_VARIABLES)):
        return True
    # Claude Code's sandbox, which a user may turn on.
    if os.environ.get("CLAUDECODE") and os.environ.get("SANDBOX_RUNTIME") == "1":
        return True
    # With its network on, Codex's Linux sandbox sets no variable, but it is still the first process of our namespace.
    if os.environ.get("CODEX_THREAD_ID"):
        with suppress(OSError), open("/proc/1/cmdline", "rb") as first:
            program = first.read(4096).partition(b"\0")[0]
            return b"bwrap" in program or b"sandbox" in program
    return False
