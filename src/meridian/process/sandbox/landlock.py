"""Turn a policy into the arguments of `restrict.py`."""

import os

from meridian.process.sandbox.policy import Paths, Policy, existing, is_within, parents

_SOCKETS = ("/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/systemd/private", "/tmp/.X11-unix")


def rules(policy: Policy, paths: Paths, *, has_namespaces: bool) -> list[str]:
    words = ["namespaces"] if has_namespaces else []
    words += ["network"] if policy.has_open_network else []
    words += [f"cwd={paths.cwd}", *([f"tmp={paths.tmp}", f"write={paths.tmp}"] if paths.tmp else [])]
    words += [f"{'write' if is_writable else 'protect'}={path}" for path, is_writable in paths.is_writable.items()]
    # Landlock only grants. To hide a path, it must grant each of its siblings, and those of each folder above it.
    above = sorted({folder for path in paths.hidden for folder in parents(path)})
    words += [f"read-entries={folder}" for folder in above] or ["read=/"]
    words += [f"hide={path}" for path in paths.hidden]
    words += [f"read={path}" for path in paths.revealed]
    # What a command makes in a writable folder must be readable, and that grant would cover a hidden path in it too.
    granted = [path for path, is_writable in paths.is_writable.items() if is_writable]
    words += [f"cover={path}" for path in paths.hidden if is_within(os.path.dirname(path), granted)]
    return [*words, *(f"cover={path}" for path in _sockets(paths) if has_namespaces)]


def _sockets(paths: Paths) -> list[str]:
    """The paths of sockets that lead out of a sandbox. They are hidden, since Landlock before Linux 7.1 allows them."""
    user = os.getuid()
    named = [*_SOCKETS, f"/run/user/{user}", f"/tmp/tmux-{user}", os.environ.get("SSH_AUTH_SOCK", "")]
    needed = [paths.tmp, *paths.is_writable, *paths.essential]
    found = [path for path in existing(named) if not any(is_within(each, [path]) for each in needed)]
    return [path for path in found if not is_within(os.path.dirname(path), found)]
