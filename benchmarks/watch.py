"""`meridian watch` must cost the same however long the history is: one refresh, with 100 and 100,000 past spawns."""

import statistics
import time

import past
from measure import report, scratch_user

from meridian.store.project import Project
from meridian.terminal.tree import Tree


def refresh_seconds(count):
    with scratch_user() as user:
        past.fill(user.root, count, reports=False)
        project = Project(user.root, user.state, user.root)
        Tree(project, None, 20).rows()  # The first reader builds the index.
        costs = []
        for _ in range(50):
            started = time.process_time()
            assert Tree(project, None, 20).rows()
            costs.append(time.process_time() - started)
        return statistics.median(costs)


few, many = refresh_seconds(100), refresh_seconds(100_000)
report("CPU of one refresh, with 100,000 past spawns", many * 1000, unit="ms")
report("The same, over that with 100", many / few, at_most=1.5, unit="x")
