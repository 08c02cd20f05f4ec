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

import support.user

QUICK = False
"""Set by `run.py --quick`, before it imports a benchmark."""
FIGURES = []


class Tool(NamedTuple):
    command: list
    python: str
    runs: int
    background: tuple = ()
    """The flags with which `spawn` returns at once."""


OURS = Tool([support.user.MERIDIAN], sys.executable, runs=31)


def use_install(folder):
    """From here on, measure the Meridian and the Python of that environment."""
    global OURS
    support.user.MERIDIAN = folder / "bin/meridian"
    OURS = OURS._replace(command=[support.user.MERIDIAN], python=folder / "bin/python")


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


class Figure(NamedTuple):
    name: str
    value: str
    target: str
    result: str
    peer: str


def size(full, quick):
    return quick if QUICK else full


@contextmanager
def scratch_user():
    with tempfile.TemporaryDirectory(prefix="meridian-", dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        user = support.user.User(Path(folder).resolve())
        try:
            yield user
        finally:
            user.leave()


def cost(user, command):
    with tempfile.TemporaryFile("w+") as output:
        started, streams = time.perf_counter(), {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=user.root, env=user.env, **streams)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        assert not process.returncode, f"{command} exited with {process.returncode}: {output.read()}"
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak)


def bare(user, tool=None):
    return cost(user, [(tool or OURS).python, "-c", "pass"])


def ratio(user, *arguments, tool=None, runs=None):
    """The median CPU of a command over that of a bare start. They alternate, so load affects both."""
    tool = tool or OURS
    rounds = range(size(runs or tool.runs, 1) + 1)
    pairs = [(cost(user, [*tool.command, *arguments]).cpu, bare(user, tool).cpu) for _ in rounds][1:]
    used, unit = map(statistics.median, zip(*pairs, strict=True))
    return used / unit


def cpu_seconds(*processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def resident_mb(*processes):
    return sum(each.memory_info().rss for each in processes) / 2**20


def report(name, value, *, at_most=None, at_least=None, unit="", peer=None):
    """Print a figure and keep it for the page. `peer` is meridian-cli's figure for the same work."""

    def shown(number):
        digits = f"{number:,.0f}" if abs(number) >= 100 else f"{round(number, 3):.3g}"
        return digits + (unit if unit in ("", "%", "x") else f" {unit}")

    target, result = "", ""
    if at_most is not None:
        target, result = f"at most {shown(at_most)}", "met" if value <= at_most else "MISSED"
    elif at_least is not None:
        target, result = f"at least {shown(at_least)}", "met" if value >= at_least else "MISSED"
    FIGURES.append(figure := Figure(name, shown(value), target, result, "" if peer is None else shown(peer)))
    theirs = figure.peer and f"meridian-cli: {figure.peer}"
    print(f"{name:<68}{figure.value:>13}  {target:<22}{result:<8}{theirs}".rstrip(), flush=True)
