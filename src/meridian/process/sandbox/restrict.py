"""A program that restricts itself with Landlock, and then becomes the command after `--`.

With `namespaces` it first takes a view of its own of the files and the network. That closes what Landlock leaves open:
paths inside a writable folder, modes and times of files, and hosts on the network.

It runs before every sandboxed command, so it imports nothing but what it must.
"""

import ctypes
import os
import sys

_libc = ctypes.CDLL(None, use_errno=True)
# These system calls have the same numbers on every architecture.
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_OLDEST_VERSION = 2
"""Version 1 lets no file move to another folder, which most build tools do."""

_WRITE_FILE, _READ_FILE, _MAKE_DEVICE, _TRUNCATE, _CONNECT_UNIX = 1 << 1, 1 << 2, 1 << 6 | 1 << 11, 1 << 14, 1 << 16
_CHANGE_FOLDER = 0x3FF0
"""The rights to make, remove and move each kind of entry."""
_CONNECT_TCP = 1 << 1
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_DEVICES = ("null", "zero", "full", "random", "urandom", "ptmx", "shm")
# The resolver's and the name service's sockets, through which some systems look up hosts and users.
_LOOK_UP_SOCKETS = ("/run/systemd/resolve", "/run/systemd/userdb", "/run/nscd")

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_CURRENT_FOLDER, _WHOLE_TREE, _READ_ONLY = -100, 0x8000, 1
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522
_SIGPIPE, _SIGXFSZ = 13, 25
_SET_INTERFACE_FLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49


def _version() -> int:
    """The version of Landlock that the kernel has; below 1 if it has none."""
    return _libc.syscall(ctypes.c_long(_CREATE_RULESET), None, ctypes.c_long(0), ctypes.c_long(1))


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    # A script may open its own streams by name, as /dev/stderr.
    apply([*arguments[:end], "read=/proc/self/fd/0", "stream=/proc/self/fd/1", "stream=/proc/self/fd/2"])
    for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores these, and the command would inherit that.
        _libc.signal(number, None)
    try:
        os.execvp(arguments[end + 1], arguments[end + 1 :])
    except OSError as error:
        print(f"{arguments[end + 1]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


def apply(words: list[str]) -> None:
    """Restrict this process, which must have only one thread."""
    given: dict[str, list[str]] = {}
    for name, _, value in (word.partition("=") for word in words):
        given.setdefault(name, []).append(value)
    if "namespaces" in given:
        _enter_namespaces(given)
    _restrict(given)
    os.chdir(given["cwd"][0])
    for folder in given.get("tmp", ()):
        os.environ["TMPDIR"] = folder


def _enter_namespaces(given: dict[str, list[str]]) -> None:
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_NEW_USER | _NEW_MOUNTS | (0 if "network" in given else _NEW_NETWORK)), "unshare")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "wb") as file:
            file.write(text.encode())
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    _set_read_only("/", True)
    modes = dict.fromkeys(given.get("write", ()), False) | dict.fromkeys(given.get("protect", ()), True)
    for path in sorted(modes):
        _mount(path, path, _BIND | _RECURSIVE)
        _set_read_only(path, modes[path])
    for path in given.get("cover", ()):
        if os.path.isdir(path):
            _mount("tmpfs", path, _READ_ONLY, "tmpfs")
        else:
            _mount(os.devnull, path, _BIND)
    if os.path.isdir("/dev/shm") and not any(path.startswith("/dev/shm/") for path in modes):
        _mount("tmpfs", "/dev/shm", 0, "tmpfs")
    if "network" not in given:
        _start_loopback()


def _mount(source: str, target: str, flags: int, kind: str = "") -> None:
    mounted = _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), None)
    _checked(mounted, target)


def _set_read_only(path: str, is_read_only: bool) -> None:
    """Make a mount and all below it read-only, or that one mount writable."""
    change = _numbers(_READ_ONLY, 0, 0, 0) if is_read_only else _numbers(0, _READ_ONLY, 0, 0)
    _call(_MOUNT_SETATTR, _CURRENT_FOLDER, os.fsencode(path), _WHOLE_TREE if is_read_only else 0, change, len(change))


def _start_loopback() -> None:
    internet, datagrams = 2, 2
    descriptor = _checked(_libc.socket(internet, datagrams, 0), "socket")
    request = b"lo".ljust(16, b"\0") + _UP_AND_LOOPBACK.to_bytes(2, sys.byteorder).ljust(24, b"\0")
    _checked(_libc.ioctl(descriptor, ctypes.c_ulong(_SET_INTERFACE_FLAGS), request), "loopback")
    os.close(descriptor)


def _restrict(given: dict[str, list[str]]) -> None:
    if (level := _version()) < _OLDEST_VERSION:
        sys.exit("this kernel has no usable Landlock")
    connect = _CONNECT_UNIX if level >= 9 else 0
    use_file = _READ_FILE | _WRITE_FILE | (_TRUNCATE if level >= 3 else 0) | connect
    is_offline = level >= 4 and not given.keys() & {"network", "namespaces"}
    handled = _numbers(
        use_file | _CHANGE_FOLDER, _CONNECT_TCP if is_offline else 0, _ABSTRACT_SOCKETS_AND_SIGNALS if level >= 6 else 0
    )
    rules = _call(_CREATE_RULESET, handled, len(handled), 0)

    not_whole = {*given.get("hide", ()), *given.get("read-entries", ())}
    for folder in given.get("read-entries", ()):
        for path in _entries(folder) - not_whole:
            _grant(rules, path, _READ_FILE, os.O_NOFOLLOW)
    for path in given.get("read", ()):
        _grant(rules, path, _READ_FILE)
    for path in (*given.get("write", ()), *(f"/dev/{name}" for name in _DEVICES)):
        _grant(rules, path, use_file | (_CHANGE_FOLDER & ~_MAKE_DEVICE if os.path.isdir(path) else 0))
    for path in (*given.get("stream", ()), "/dev/pts"):
        _grant(rules, path, use_file)
    for path in _LOOK_UP_SOCKETS if connect and "network" in given else ():
        _grant(rules, path, connect)

    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))), "prctl")
    # Root must lose its capabilities too, and with no new privileges it cannot get them back.
    _checked(_libc.capset(_CAPABILITIES_VERSION.to_bytes(4, sys.byteorder) + bytes(4), bytes(24)), "capset")
    _call(_RESTRICT_SELF, rules, 0)
    os.close(rules)


def _entries(folder: str) -> set[str]:
    try:
        return {os.path.join(folder, name) for name in os.listdir(folder)}
    except OSError:
        return set()


def _grant(rules: int, path: str, rights: int, flags: int = 0) -> None:
    """Allow something at and below a path. One that is gone, or that is a pipe, needs no rule and can have none."""
    try:
        descriptor = os.open(path, os.O_PATH | flags)
    except OSError:
        return
    beneath = _numbers(rights) + descriptor.to_bytes(4, sys.byteorder)
    _libc.syscall(ctypes.c_long(_ADD_RULE), ctypes.c_long(rules), ctypes.c_long(1), beneath, ctypes.c_long(0))
    os.close(descriptor)


def _numbers(*values: int) -> bytes:
    return b"".join(value.to_bytes(8, sys.byteorder) for value in values)


def _call(number: int, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    return _checked(_libc.syscall(*words), f"system call {number}")


def _checked(result: int, what: str) -> int:
    if result < 0:
        sys.exit(f"the sandbox could not be set up: {what}: {os.strerror(ctypes.get_errno())}")
    return result
