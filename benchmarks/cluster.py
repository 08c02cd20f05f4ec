"""A mission of tasks that sleep 5 s, on one node and on four; and what a remote spawn costs beside a local one.

The server, the git remote, the nodes and the caller all share this machine. The two missions run at the same time,
on separate nodes, so that other load falls on both.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from measure import report, size

from support.cluster import SHELL, cluster


def mission(made, label, tasks, parallel):
    lines = [f'model = "sh:m"\non = "{label}"\nparallel = {parallel}']
    lines += (f'[[task]]\nid = "t{n}"\nprompt = "\\n$ sleep 5; echo {n} > t{n}.txt"' for n in range(tasks))
    plan = made.shared / f"{label}.toml"
    plan.write_text("\n".join(lines))
    started = time.perf_counter()
    name = made.caller("mission", "run", plan, "--json").json()["mission_id"]
    ended = made.caller("mission", "wait", name, "--timeout", "1h", timeout=3600)
    assert ended.exit_code == 0, ended
    return time.perf_counter() - started


def spawn(made, *where):
    """The seconds until `spawn` returns, and until `wait` does."""
    started = time.perf_counter()
    name = made.caller.spawn(*where, "-m", "sh:m", "-p", "$ echo done > done.txt")
    returned = time.perf_counter()
    assert made.caller("spawn", "wait", name).exit_code == 0
    return returned - started, time.perf_counter() - started


def main():
    tasks = size(64, 1)
    with cluster() as made:
        made.caller.harness("sh", SHELL)
        for node in [made.add_node("--slots", 1, label=label) for label in ["one"] + ["four"] * 4]:
            node.await_offer()
        # The same plan for both, with enough tasks under way that no slot waits for the caller.
        with ThreadPoolExecutor() as pool:
            four, one = pool.map(lambda label: mission(made, label, tasks, 8), ["four", "one"])
        report(f"{tasks} tasks on four nodes", four, unit="s")
        report(f"{tasks} tasks on one node", one, unit="s")
        report("Speed-up", one / four, at_least=3.4, unit="x")
        pairs = [(*spawn(made, "--worktree"), *spawn(made, "--on", "one")) for _ in range(size(5, 1))]
        names = [
            f"A {where} spawn, until `{word}` returns" for where in ("local", "remote") for word in ("spawn", "wait")
        ]
        for name, seconds in zip(names, zip(*pairs, strict=True), strict=True):
            report(name, statistics.median(seconds), unit="s")
