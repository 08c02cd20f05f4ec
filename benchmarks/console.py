"""What the web console and `meridian watch` cost with 100,000 past spawns, against 1,000."""

import statistics
import time

import past
import peers
import psutil
from measure import QUICK, cpu_seconds, report, resident_mb, scratch_user, size

from meridian.store.project import Project
from meridian.terminal.tree import Tree
from support import need
from support.browser import chromium
from support.web import TOKEN, serving

SMALL, LARGE = 1_000, size(100_000, 1_001)
ROUNDS = size(100, 5)
REQUESTS = (
    *("/overview?limit=100", "/overview?limit=100&status=failed", "/overview?limit=100&before=500"),
    *("/spawns/p500", "/spawns/p500/standing", "/spawns/p500/messages", "/sessions", "/events?after=0&limit=100"),
)


def milliseconds(server, path):
    """The server's CPU for one request."""
    process = psutil.Process(server.process.pid)
    server.client.get(f"/api{path}").raise_for_status()
    before = cpu_seconds(process)
    for _ in range(ROUNDS):
        server.client.get(f"/api{path}").raise_for_status()
    # The kernel counts in ticks of 10 ms.
    return max(cpu_seconds(process) - before, 0.01) / ROUNDS * 1000


def first_rows(browser, server):
    """Seconds from opening the link to a full tree."""
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(f"{server.url}/#token={TOKEN}")
        page.get_by_role("link", name="Spawns", exact=True).click()
        page.locator(".row").nth(99).wait_for()
        return time.perf_counter() - started


def compare(small, large):
    costs = [(milliseconds(small, path), milliseconds(large, path)) for path in REQUESTS]
    report(
        f"The dearest of {len(costs)} requests, CPU at {LARGE:,} past spawns", max(many for _, many in costs), unit="ms"
    )
    report(f"The most that one grows from {SMALL:,}", max(many / few for few, many in costs), at_most=2, unit="x")
    report("The server's memory", resident_mb(psutil.Process(large.process.pid)), unit="MB")
    with peers.optional("the browser"):
        need(not QUICK, "a full run")
        with chromium() as browser:
            pairs = [(first_rows(browser, small), first_rows(browser, large)) for _ in range(5)]
        few, many = map(statistics.median, zip(*pairs, strict=True))
        report("Opening the console in Chromium", many, unit="s")
        report(f"The same, over that at {SMALL:,}", many / few, at_most=2, unit="x")


def refresh(user):
    """The CPU with which `meridian watch` reads and arranges its rows."""
    project, costs = Project(user.root, user.state, user.root), []
    for _ in range(ROUNDS):
        started = time.process_time()
        assert Tree(project, None, 20).rows()
        costs.append(time.process_time() - started)
    return statistics.median(costs)


def main():
    with scratch_user() as few, scratch_user() as many:
        past.fill(few.root, SMALL, reports=False)
        past.fill(many.root, LARGE, reports=False)
        with serving(few) as small, serving(many) as large:
            compare(small, large)
        report("One refresh of `meridian watch`, CPU", 1000 * refresh(many), unit="ms")
        report(f"The same, over that at {SMALL:,}", refresh(many) / refresh(few), at_most=1.5, unit="x")
