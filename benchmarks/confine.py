"""What `--confine` adds to a spawn: the CPU of all its processes, from the command to the supervisor's exit."""

import os
import resource
import statistics
import sys
from contextlib import suppress

import measure
from measure import report, scratch_user, size

from meridian.process import tree
from support import need, program

KINDS = ("bubblewrap", "landlock", "landlock-alone")
PLACES = {"in the checkout": [], "in a worktree": ["--worktree"]}


def whole_spawn(user, *flags):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measure.cost(user, [*measure.OURS.command, "spawn", "-m", "idle:m", "-p", "Do nothing", *flags])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def added(user, flags):
    """The median of what confinement adds, in bare starts. The three alternate, so load affects them all."""
    rounds = [
        (whole_spawn(user, *flags, "--confine") - whole_spawn(user, *flags), measure.bare(user).cpu)
        for _ in range(size(31, 1) + 1)
    ]
    more, unit = map(statistics.median, zip(*rounds[1:], strict=True))
    return more / unit


def main():
    # A detached supervisor then becomes this process's child, and its CPU is counted.
    need(sys.platform == "linux" and tree.become_subreaper(), "Linux")
    for kind in KINDS[: size(3, 1)]:
        with scratch_user() as user:
            user.link(program("bwrap", system=True))
            user.env["MERIDIAN_OS_SANDBOX"] = kind
            user.harness("idle", "echo done")
            for place, flags in PLACES.items():
                report(f"{kind}, {place}", added(user, flags), at_most=1, unit="x")
            assert user.show("p1")["confined"]
