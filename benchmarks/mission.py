"""What a mission costs for each task, and how close it comes to the best schedule."""

import os
import select
import statistics
import time
from contextlib import suppress
from typing import NamedTuple

from measure import bare, report, scratch_user, size

from meridian.process.tree import become_subreaper

PARALLEL = 4
SLEEP = size(5, 0.1)
FEW, MANY, SLEEPERS = size((20, 200, 40), (1, 2, 1))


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
        units = [bare(user).cpu]
        while not select.select([waiter.stdout], [], [], 0.5)[0]:
            units.append(bare(user).cpu)
        wall = time.perf_counter() - started
        said = waiter.communicate()[0]
        assert waiter.returncode == 0, said
        return Took(wall, cpu_of_descendants() - cpu - sum(units), statistics.mean(units))


def cpu_of_descendants():
    """Waits for all of them. Supervisors detach themselves, and come back to this process as their subreaper."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return os.times().children_user + os.times().children_system


def overhead(measures, label="", checks=()):
    few, many = run(FEW, checks=checks), run(MANY, checks=checks)
    for name, measure in measures.items():
        small, large = getattr(few, measure) / few.bare / FEW, getattr(many, measure) / many.bare / MANY
        report(f"{name} for each of {MANY} tasks{label}, in bare starts", large, at_most=40)
        report(f"The same, over that at {FEW} tasks", large / small, at_most=1.3, unit="x")


def main():
    measures = {"CPU": "cpu", "Wall time": "wall"} if become_subreaper() else {"Wall time": "wall"}
    overhead(measures)
    overhead(measures, " with a check", ["true"])
    best, took = SLEEPERS / PARALLEL * SLEEP, run(SLEEPERS, f"sleep {SLEEP}").wall
    report(f"{SLEEPERS} tasks of {SLEEP} s, over the best schedule", took / best, at_most=1.15, unit="x")
