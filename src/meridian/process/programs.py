"""Find programs, and tell whether this process is inside a sandbox."""

import os
from contextlib import suppress

_SANDBOX_VARIABLES = ("MERIDIAN_SANDBOXED", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
_DISTRUSTED = "MERIDIAN_DISTRUSTED"
"""The variable that names, one to a line, the folders which a confined agent may write."""


def which(name: str, path: str | None = None) -> str | None:
    """Like `shutil.which`, whose module is slow to import."""
    search_path = os.environ.get("PATH", os.defpath) if path is None else path
    candidates = [name] if "/" in name else [os.path.join(folder, name) for folder in search_path.split(os.pathsep)]
    for candidate in candidates:
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return os.path.abspath(candidate)
    return None


def distrust(folder: str) -> None:
    """Tell this process, and those that it starts, that a confined agent may put programs in a folder."""
    os.environ[_DISTRUSTED] = "\n".join([*os.environ.get(_DISTRUSTED, "").splitlines(), os.path.realpath(folder)])


def trusted_path() -> list[str]:
    """The entries of PATH, less relative ones and those in a distrusted folder, such as a virtualenv's."""
    entries = [entry for entry in os.get_exec_path() if os.path.isabs(entry)]
    if not (folders := tuple(f"{each}/" for each in os.environ.get(_DISTRUSTED, "").splitlines())):
        return entries
    return [
        each for each in entries if not any(f"{name}/".startswith(folders) for name in (each, os.path.realpath(each)))
    ]


def trusted_first() -> dict[str, str]:
    """The PATH for git, in which no agent's program comes before the user's. Empty if nothing is distrusted."""
    if _DISTRUSTED not in os.environ:
        return {}
    return {"PATH": os.pathsep.join(dict.fromkeys([*trusted_path(), *os.get_exec_path()]))}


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
