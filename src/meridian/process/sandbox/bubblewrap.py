"""The `bwrap` command line for a policy."""

import os

from meridian.process.sandbox.policy import Paths, Policy, existing

# A read-only mount still lets a process connect to a socket, so the folders that hold sockets are replaced.
_SOCKET_FOLDERS = ("/tmp", "/run")


def command(program: str, policy: Policy, paths: Paths) -> list[str]:
    argv = [program, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for folder in existing(_SOCKET_FOLDERS):
        argv += ["--bind", paths.tmp, folder] if paths.tmp and folder == "/tmp" else ["--tmpfs", folder]
    # Essential paths inside the folders just replaced must be mounted again.
    replaced = tuple(f"{folder}/" for folder in _SOCKET_FOLDERS)
    mounts = {path: False for path in paths.essential if path.startswith(replaced)} | paths.is_writable
    if paths.tmp:
        mounts[paths.tmp] = True
    for path in sorted(mounts):  # A parent first, or it would cover its child.
        argv += ["--bind" if mounts[path] else "--ro-bind", path, path]
    for path in paths.hidden:
        argv += ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", os.devnull, path)
    for path in paths.revealed:
        argv += ["--ro-bind", path, path]
    for path in filter(os.path.isdir, paths.hidden):
        argv += ["--remount-ro", path]
    argv += ["--unshare-all", "--new-session", "--cap-drop", "ALL"]
    if policy.has_open_network:
        argv.append("--share-net")
    # With this, the TERM that reaches bwrap would kill the harness at once. Its supervisor ends it by its tag instead.
    if not policy.is_harness:
        argv.append("--die-with-parent")
    return [*argv, "--setenv", "TMPDIR", "/tmp", "--chdir", paths.cwd]
