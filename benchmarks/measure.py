"""Time whole processes. Figures are ratios to `python -c pass` in the same run, so that machines can be compared."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.user import MERIDIAN, User

BARE = [sys.executable, "-c", "pass"]


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


@contextmanager
def scratch_user():
    with tempfile.TemporaryDirectory(prefix="meridian-", dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        user = User(Path(folder).resolve())
        try:
            yield user
        finally:
            user.leave()


def cost(user, command):
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=user.root, env=user.env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, peak)


def ratio(user, *arguments, runs=15):
    """The median CPU of a `meridian` command over that of a bare start. They alternate, so load affects both."""
    pairs = [(cost(user, [MERIDIAN, *arguments]).cpu, cost(user, BARE).cpu) for _ in range(runs + 1)][1:]
    return statistics.median(ours for ours, _ in pairs) / statistics.median(bare for _, bare in pairs)


def bare(user, runs=15):
    return Cost(*map(statistics.median, zip(*(cost(user, BARE) for _ in range(runs)), strict=True)))


def report(name, value, *, at_most=None, at_least=None, unit=""):
    missed = (at_most is not None and value > at_most) or (at_least is not None and value < at_least)
    target = f"at most {at_most}" if at_most is not None else f"at least {at_least}" if at_least is not None else ""
    print(f"{name:<58}{value:>10.3g} {unit:<4}{target:<16}{'MISSED' * missed}".rstrip(), flush=True)
