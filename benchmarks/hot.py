"""The commands that an agent calls most, at ten past spawns and at 100,000; and what a running spawn costs."""

import statistics
import time

import past
from measure import bare, ratio, report, scratch_user

from support import DATA, eventually

COMMANDS = {
    "spawn": ("spawn", "-m", "sonnet", "-p", "a task"),
    "wait": ("spawn", "wait", "p5"),
    "show": ("spawn", "show", "p5"),
    "list": ("spawn", "list", "--all"),
}
STREAM = DATA / "streams/claude/success.jsonl"


def commands(count):
    with scratch_user() as user:
        past.fill(user.root, count, reports=False)
        user.write(".meridian/spawns/p5/report.md", "A line of a report.\n" * 80)
        user.script("claude", f"cat {STREAM}")
        user("spawn", "list")
        # `spawn` goes last, since it adds to the history.
        return {name: ratio(user, *COMMANDS[name], runs=31) for name in reversed(COMMANDS)}


def running_spawn(user):
    user.script("claude", f"head -n 1 {STREAM}; exec sleep 600")
    spawn_id = user.spawn("-m", "sonnet", "-p", "a task")
    eventually(lambda: user.show(spawn_id)["harness_session_id"])
    time.sleep(3)
    ours = [each for each in user.processes() if each.name() != "sleep"]
    before = sum(sum(each.cpu_times()[:2]) for each in ours)
    time.sleep(20)
    used = sum(sum(each.cpu_times()[:2]) for each in ours) - before
    report(
        "a running spawn: resident memory", sum(each.memory_info().rss for each in ours) / 2**20, at_most=20, unit="MB"
    )
    report("a running spawn: CPU while its harness is silent", 100 * used / 20, at_most=1, unit="%")
    user("spawn", "cancel", spawn_id)


def wake_up(user):
    model = user.harness("timed", 'sleep 1; echo done; touch "$HOME/exited"')
    delays = []
    for _ in range(11):
        waiter = user.start("spawn", "wait", user.spawn("-m", model, "-p", "a task"))
        waiter.communicate()
        delays.append(time.time() - (user.home / "exited").stat().st_mtime)
    report(
        "from the harness's exit to the end of `wait` (wall)",
        statistics.median(delays) / bare(user).wall,
        at_most=6,
        unit="x",
    )


def main():
    few, many = commands(10), commands(100_000)
    for name in COMMANDS:
        report(f"{name}: CPU at ten past spawns", few[name], at_most=7, unit="x")
        report(f"{name}: at 100,000, over its cost at ten", many[name] / few[name], at_most=1.25, unit="x")
    with scratch_user() as user:
        wake_up(user)
        running_spawn(user)


if __name__ == "__main__":
    main()
