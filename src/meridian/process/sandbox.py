"""Run a command under the OS's sandbox: bubblewrap on Linux, Seatbelt on macOS.

Inside, the file system is read-only but for the folders named and a temporary one, the usual credential stores cannot
be read, and there is no network unless asked for.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import PurePath

from meridian.errors import MeridianError
from meridian.store.project import user_folder

StrPath = str | os.PathLike[str]
INSTALL = "On Linux, install bubblewrap (`apt install bubblewrap`) and allow unprivileged user namespaces."
_SEATBELT = "/usr/bin/sandbox-exec"
_CREDENTIALS = (
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".netrc", ".git-credentials", ".pypirc", ".config/gh",
    ".config/gcloud", ".claude/.credentials.json", ".codex/auth.json", ".local/share/opencode/auth.json",
    ".cache/huggingface/token",
)  # fmt: skip
# A read-only mount still lets a process connect to a socket, so the folders that hold sockets are replaced.
_SOCKET_FOLDERS = ("/tmp", "/run")
# The profile denies by default. Otherwise `open` or launchd would start a program outside the sandbox on request.
_SEATBELT_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+|ttys[0-9]+)$"))"""
_SERVICES = ("system.opendirectoryd.libinfo", "bsd.dirhelper", "PowerManagement.control", "system.logger", "logd")
_NETWORK_SERVICES = (
    "networkd", "ocspd", "trustd.agent", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration",
)  # fmt: skip
# The only Unix socket allowed is the DNS resolver's. Others, such as Docker's, would lead out of the sandbox.
_SEATBELT_NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))"""


@cache
def available() -> str | None:
    """The name of a sandbox that works here, if any. It is tried out, since containers often forbid namespaces."""
    import subprocess

    name = "Seatbelt" if sys.platform == "darwin" else "bubblewrap"
    try:
        trial = subprocess.run(wrap(["/bin/sh", "-c", ":"], "/", []), input=b"", capture_output=True, timeout=60)
    except (OSError, MeridianError, subprocess.TimeoutExpired):
        return None
    return None if trial.returncode else name


def wrap(
    argv: Sequence[str],
    cwd: StrPath,
    writable: Iterable[StrPath],
    network: bool = False,
    *,
    protect: Iterable[StrPath] = (),
    tmp: str = "",
) -> list[str]:
    """The command line that runs `argv` in the sandbox.

    `cwd` is writable only if it is listed too. `protect` stays read-only although it lies in a writable folder.
    `tmp` is a folder to stand for /tmp; without one, what a command leaves there goes with it.
    """
    folders = _existing(writable)
    # These stay read-only, because git or Meridian later runs what it finds there, outside the sandbox.
    read_only = _existing([*protect, user_folder(), *(os.path.join(folder, ".git") for folder in folders)])
    hidden = _existing(os.path.expanduser(f"~/{name}") for name in _CREDENTIALS)
    if sys.platform == "darwin":
        return [*_seatbelt(os.path.realpath(cwd), folders, read_only, hidden, network), "--", *argv]
    return [*_bubblewrap(os.path.realpath(cwd), folders, read_only, hidden, network, tmp), "--", *argv]


def _bubblewrap(
    cwd: str, writable: list[str], read_only: list[str], hidden: list[str], network: bool, tmp: str
) -> list[str]:
    argv = [_find_bwrap(), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for folder in _existing(_SOCKET_FOLDERS):
        argv += ["--bind", tmp, folder] if tmp and folder == "/tmp" else ["--tmpfs", folder]
    # Essential paths inside the folders just replaced must be mounted again. For one path, the later mode wins.
    replaced = tuple(f"{folder}/" for folder in _SOCKET_FOLDERS)
    restored = [path for path in _essential_paths(cwd) if path.startswith(replaced)]
    mounts = dict.fromkeys(restored, "--ro-bind")
    mounts |= dict.fromkeys(writable, "--bind")
    mounts |= dict.fromkeys(read_only, "--ro-bind")
    for path in sorted(mounts):  # A parent first, or it would cover its child.
        argv += [mounts[path], path, path]
    for path in hidden:
        argv += ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", os.devnull, path)
    argv.append("--unshare-all")
    if network:
        argv.append("--share-net")
    argv += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", cwd]


def _essential_paths(cwd: str) -> list[str]:
    """The paths that must stay readable and unchanged even under a temporary folder, where a project may lie."""
    named = (os.environ.get(name, "") for name in ("HOME", "MERIDIAN_REPO_ROOT", "MERIDIAN_STATE_ROOT"))
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return _existing([cwd, *named, sys.prefix, sys.base_prefix, package, "/etc/resolv.conf", *os.get_exec_path()])


def _find_bwrap() -> str:
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if os.access(path := os.path.join(folder, "bwrap"), os.X_OK):
            return path
    raise MeridianError("there is no OS sandbox here: bwrap is not on PATH", INSTALL)


def _seatbelt(cwd: str, writable: list[str], read_only: list[str], hidden: list[str], network: bool) -> list[str]:
    """The `sandbox-exec` command line for macOS.

    The last matching rule wins, and rules see real paths. Paths go in as parameters, so that none needs quoting.
    """
    scratch = _existing(["/tmp", os.environ.get("TMPDIR", "")])
    # The temporary folders are the machine's own, and the project may lie in one.
    within = tuple(f"{folder}/" for folder in scratch)
    # A rule names a path, so moving a folder above it would take the files out from under the rule.
    above = {str(parent) for path in read_only + hidden for parent in PurePath(path).parents}
    rules = [
        *(("allow file-write*", "subpath", path) for path in scratch),
        *(("deny file-write*", "subpath", path) for path in _essential_paths(cwd) if path.startswith(within)),
        *(("allow file-write*", "subpath", path) for path in writable),
        *(("deny file-write*", "subpath", path) for path in read_only),
        *(("deny file-read* file-write*", "subpath", path) for path in hidden),
        *(("deny file-write-unlink", "literal", path) for path in sorted(above)),
    ]
    names = _SERVICES + _NETWORK_SERVICES if network else _SERVICES
    services = " ".join(f'(global-name "com.apple.{name}")' for name in names)
    profile = [_SEATBELT_BASE, f"(allow mach-lookup {services})"]
    if network:
        profile.append(_SEATBELT_NETWORK)
    parameters: list[str] = []
    for number, (rule, match, path) in enumerate(rules):
        profile.append(f'({rule} ({match} (param "P{number}")))')
        parameters.append(f"-DP{number}={path}")
    return [_SEATBELT, "-p", "\n".join(profile), *parameters]


def _existing(paths: Iterable[StrPath]) -> list[str]:
    """The real paths of those that exist, each once."""
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if path and os.path.exists(path)))
