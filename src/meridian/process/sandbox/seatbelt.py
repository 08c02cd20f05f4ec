"""The `sandbox-exec` command line for a policy, on macOS.

The last matching rule wins, and rules see real paths. Paths go in as parameters, so that none needs quoting.
"""

import os
from typing import NamedTuple

from meridian.process.sandbox.policy import Paths, Policy, existing, parents

_PROGRAM = "/usr/bin/sandbox-exec"
# The profile denies by default. Otherwise `open` or launchd would start a program outside the sandbox on request.
_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+|ttys[0-9]+)$"))"""
# Tests start servers of their own. macOS has one loopback for all, so the user's servers can be reached too.
_LOOPBACK = """(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
# The only Unix socket of the machine's that is allowed is the DNS resolver's. Docker's would lead out of the sandbox.
_NETWORK = """(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))"""
_SERVICES = ("system.opendirectoryd.libinfo", "bsd.dirhelper", "PowerManagement.control", "system.logger", "logd")
_NETWORK_SERVICES = (
    "networkd", "ocspd", "trustd.agent", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration",
)  # fmt: skip
_KEYCHAIN_SERVICES = ("SecurityServer", "securityd.xpc")


class _Rule(NamedTuple):
    action: str
    path: str
    filter: str = "(subpath {})"


def command(policy: Policy, paths: Paths) -> list[str]:
    names = [*_SERVICES, *(_NETWORK_SERVICES if policy.network else ())]
    names += _KEYCHAIN_SERVICES if policy.is_harness else ()
    services = " ".join(f'(global-name "com.apple.{name}")' for name in names)
    profile = [_BASE, f"(allow mach-lookup {services})", _LOOPBACK]
    if policy.has_open_network:
        profile.append(_NETWORK)
    parameters: list[str] = []
    for number, rule in enumerate(_rules(paths)):
        parameter = f'(param "P{number}")'
        profile.append(f"({rule.action} {rule.filter.format(parameter)})")
        parameters.append(f"-DP{number}={rule.path}")
    return [_PROGRAM, "-p", "\n".join(profile), *parameters]


def _rules(paths: Paths) -> list[_Rule]:
    # Without a private folder it gets the machine's own, in which the project may lie.
    scratch = [paths.tmp] if paths.tmp else existing(["/tmp", os.environ.get("TMPDIR", "")])
    within = tuple(f"{folder}/" for folder in scratch)
    modes = dict.fromkeys(scratch, True) | {path: False for path in paths.essential if path.startswith(within)}
    modes |= paths.is_writable
    protected = [path for path, is_writable in paths.is_writable.items() if not is_writable]
    # A rule names a path, so moving a folder above it would take the files out from under the rule.
    above = {folder for path in protected + paths.hidden for folder in parents(path)}
    own = [path for path in (paths.tmp, *paths.is_writable) if modes.get(path)]
    return [
        *(_Rule("allow file-write*" if modes[path] else "deny file-write*", path) for path in sorted(modes)),
        *(_Rule("deny file-read-data file-write*", path) for path in paths.hidden),
        *(_Rule("allow file-read-data", path) for path in paths.revealed),
        *(_Rule("deny file-write-unlink", path, "(literal {})") for path in sorted(above)),
        *(_Rule("allow network-bind network-inbound", path, "(local unix-socket (subpath {}))") for path in own),
        *(_Rule("allow network-outbound", path, "(remote unix-socket (subpath {}))") for path in own),
    ]
