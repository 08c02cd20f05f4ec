"""What the console's requests cost the server with 100,000 past spawns, against 1,000. `--browser` adds Chromium."""

import statistics
import sys
import time

import past
import psutil
from measure import report, scratch_user

from support.browser import chromium
from support.web import TOKEN, serving

SMALL, LARGE = 1_000, 100_000
ROUNDS = 40
REQUESTS = {
    "the tree and the timeline": "/overview?limit=100",
    "failed spawns only": "/overview?limit=100&status=failed",
    "an old page": "/overview?limit=100&before=500",
    "one spawn": "/spawns/p500",
    "its transcript": "/spawns/p500/messages",
    "sessions": "/sessions",
    "a page of events": "/events?after=0&limit=100",
}


def milliseconds(server, path):
    """The server's CPU for one request."""
    process = psutil.Process(server.process.pid)
    server.client.get(f"/api{path}").raise_for_status()
    before = sum(process.cpu_times()[:2])
    for _ in range(ROUNDS):
        server.client.get(f"/api{path}").raise_for_status()
    return (sum(process.cpu_times()[:2]) - before) / ROUNDS * 1000


def first_rows(browser, server):
    """Seconds from opening the link to a full tree."""
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(f"{server.url}/#token={TOKEN}")
        page.locator(".row").nth(99).wait_for()
        return time.perf_counter() - started


def compare(small, large):
    for name, path in REQUESTS.items():
        few, many = milliseconds(small, path), milliseconds(large, path)
        report(f"{name}, at {LARGE:,}", many, unit="ms")
        report(f"  over the same at {SMALL:,}", many / few, at_most=2, unit="x")
    report("the server's memory", psutil.Process(large.process.pid).memory_info().rss / 2**20, unit="MB")
    if "--browser" in sys.argv:
        with chromium() as browser:
            pairs = [(first_rows(browser, small), first_rows(browser, large)) for _ in range(5)]
        few, many = map(statistics.median, zip(*pairs, strict=True))
        report(f"opening the console, at {LARGE:,}", many, unit="s")
        report(f"  over the same at {SMALL:,}", many / few, at_most=2, unit="x")


def main():
    with scratch_user() as few, scratch_user() as many:
        past.fill(few.root, SMALL, reports=False)
        past.fill(many.root, LARGE, reports=False)
        with serving(few) as small, serving(many) as large:
            compare(small, large)


if __name__ == "__main__":
    main()
