"""The commands that an agent calls most, and what a running spawn costs, beside meridian-cli."""

import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import past
import peers
import psutil
from measure import OURS, bare, cost, cpu_seconds, ratio, report, resident_mb, scratch_user, size

from support import eventually

LONG = size(100_000, 20)
LIBRARY = "import _sqlite3, fcntl, json, math, os, pathlib, typing, zlib; os._exit(0)"
"""The parts of Python's own library that `spawn` imports."""
READERS = {
    "spawn wait": ("spawn", "wait", "p1"),
    "spawn show": ("spawn", "show", "p1"),
    "spawn list --all": ("spawn", "list", "--all"),
}


def commands(user, tool=OURS):
    found = {name: ratio(user, *arguments, tool=tool) for name, arguments in READERS.items()}
    # Last, since it adds to the history.
    return {"spawn": ratio(user, *peers.spawn_arguments(tool), tool=tool), **found}


def after_a_history(count):
    with scratch_user() as user:
        past.fill(user.root, count, reports=False)
        user.write(".meridian/spawns/p1/report.md", "A line of a report.\n" * 80)
        peers.script_claude(user)
        return commands(user)


def library_alone():
    with scratch_user() as user:
        return ratio(user, "-c", LIBRARY, tool=OURS._replace(command=[OURS.python]))


def wake_up(user, tool, count):
    """Run `count` spawns. Each harness ends once its waiter has gone idle."""
    peers.script_claude(user, 'until [ -e "$HOME/go" ]; do sleep 0.02; done; rm "$HOME/go"')
    delays, units = [], []
    for number in range(1, count + 1):
        cost(user, [*tool.command, *peers.spawn_arguments(tool)])
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(cost, user, [*tool.command, "spawn", "wait", f"p{number}"])
            await_quiet(user)
            (user.home / "go").touch()
            waiting.result()
        delays.append(time.time() - (user.home / "exited").stat().st_mtime)
        eventually(lambda: not user.processes())
        units.append(bare(user, tool).wall)
    return statistics.median(delays) / statistics.median(units)


def own_processes(user):
    """All but the scripted harness."""
    return [each for each in user.processes() if each.name() not in ("claude", "sleep")]


def await_quiet(user):
    def is_quiet():
        with suppress(psutil.NoSuchProcess):
            before = cpu_seconds(*own_processes(user))
            time.sleep(0.5)
            return abs(cpu_seconds(*own_processes(user)) - before) < 0.025

    eventually(is_quiet, 120)


def running_spawn(user, tool):
    peers.script_claude(user, 'touch "$HOME/silent"; exec sleep 600')
    cost(user, [*tool.command, *peers.spawn_arguments(tool)])
    eventually((user.home / "silent").exists)
    time.sleep(size(3, 0.2))
    processes, seconds = own_processes(user), size(20, 0.2)
    before = cpu_seconds(*processes)
    time.sleep(seconds)
    return {"memory": resident_mb(*processes), "idle": 100 * (cpu_seconds(*processes) - before) / seconds}


def everything(tool):
    with peers.user_of(tool) as user:
        found = {"wake": wake_up(user, tool, size(10, 1))}
        found["search"] = ratio(user, "spawn", "report", "search", "hello", tool=tool)
        found |= commands(user, tool)
    with peers.user_of(tool) as user:
        return found | running_spawn(user, tool)


def main():
    ours, theirs = everything(OURS), peers.on_meridian_cli(everything) or defaultdict(lambda: None)

    def compare(name, key, **target):
        report(name, ours[key], peer=theirs[key], **target)

    names = ["spawn", *READERS]
    for name in names:
        compare(f"`{name}`, CPU in bare starts", name, at_most=7)
    report("The dearest of those, against the aim", max(ours[name] for name in names), at_most=4)
    report("Python with only the standard modules that `spawn` imports", library_alone())
    compare("`spawn report search`, CPU in bare starts", "search")
    compare("From the harness's exit to the end of `wait`, in bare starts", "wake", at_most=6)
    compare("A running spawn: resident memory", "memory", at_most=20, unit="MB")
    compare("A running spawn: CPU while its harness is silent", "idle", at_most=1, unit="%")
    few, many = after_a_history(10), after_a_history(LONG)
    for name in names:
        report(f"`{name}` at {LONG:,} past spawns, over ten", many[name] / few[name], at_most=1.25, unit="x")
