"""What a mission costs for each task, and how close it comes to the best schedule.

python benchmarks/mission.py [overhead] [checked] [schedule]
"""

import ctypes
import os
import select
import statistics
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from measure import BARE, cost, report, scratch_user

PARALLEL = 4
SLEEP = 5
PR_SET_CHILD_SUBREAPER = 36


class Took(NamedTuple):
    wall: float
    cpu: float
    bare: float


def run(count, agent="", checks=()):
    """A mission of independent tasks, each of which adds a file."""
    with scratch_user() as user:
        model = user.harness("bench", f"{agent}\necho done > $MERIDIAN_SPAWN_ID.txt")
        tasks = "".join(f'[[task]]\nid = "t{number}"\nprompt = "Task {number}"\n' for number in range(count))
        user.write("plan.toml", f'model = "{model}"\nparallel = {PARALLEL}\nchecks = {list(checks)}\n{tasks}')
        user("mission", "run", "plan.toml", "--plan-only")
        cpu, started = cpu_of_descendants(), time.perf_counter()
        user("mission", "run", "plan.toml")
        waiter = user.start("mission", "wait", "m1", "--timeout", "1h")
        # A machine's speed drifts, so the unit is sampled all through the run.
        bare = [cost(user, BARE).cpu]
        while not select.select([waiter.stdout], [], [], 0.5)[0]:
            bare.append(cost(user, BARE).cpu)
        wall = time.perf_counter() - started
        said = waiter.communicate()[0]
        assert waiter.returncode == 0, said
        return Took(wall, cpu_of_descendants() - cpu - sum(bare), statistics.mean(bare))


def cpu_of_descendants():
    """Waits for all of them. Supervisors detach themselves, and come back to this process as their subreaper."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return os.times().children_user + os.times().children_system


def overhead(label="", checks=()):
    few, many = run(20, checks=checks), run(200, checks=checks)
    for measure in ("wall", "cpu") if sys.platform == "linux" else ("wall",):
        small, large = getattr(few, measure) / few.bare / 20, getattr(many, measure) / many.bare / 200
        report(f"{measure} for each of 20 tasks{label}, in bare starts", small)
        report(f"{measure} for each of 200 tasks{label}, in bare starts", large, at_most=40)
        report(f"{measure} for each task{label}, 200 against 20", large / small, at_most=1.3)


def checked():
    overhead(" with a check", ["true"])


def schedule():
    best = 40 / PARALLEL * SLEEP
    report(f"40 tasks of {SLEEP} s, against the best schedule", run(40, f"sleep {SLEEP}").wall / best, at_most=1.15)


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    parts = {part.__name__: part for part in (overhead, checked, schedule)}
    for name in sys.argv[1:] or parts:
        parts[name]()
