"""Mixed spawns, merges, missions, searches, sends and cancels under random kills; then an audit.

    python benchmarks/soak.py [--minutes 60] [--seed 1] [--users 3] [--kill-every 3] [--players 1]

Beside those stories, each player plays games of random git in projects of their own, with the seeds from `--seed` on.
`--users 0` leaves only the games.

The seed fixes what each story does, but not where a kill lands. After a fault the project is kept, with a ledger of
what the agents and the killer did in its HOME, and the exit code is 1.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path
from subprocess import CalledProcessError

import psutil
from measure import report, size
from soaking import audit, games, kills, stories
from soaking.world import Fault, World

from support.user import User
from support.web import serving

MINUTES, KILL_EVERY = size((60, 3), (0.05, 1))
SECONDS_BETWEEN_GCS = 45
KINDS = {
    "verdict": "Wrong verdicts",
    "answer": "Other wrong answers, and internal errors",
    "process": "Processes left",
    "descriptor": "Descriptors leaked",
    "worktree": "Worktrees left, but for unmerged work that `gc` names",
    "branch": "Branches left, likewise",
    "lock": "Locks left",
    "file": "Temporary files left",
}


def tell_stories(world, seed, numbers, deadline):
    while time.monotonic() < deadline:
        rng = random.Random(f"{seed} {next(numbers)}")
        story = rng.choices(list(stories.WEIGHTS), list(stories.WEIGHTS.values()))[0]
        world.counts[story.__name__] += 1
        try:
            story(world, rng)
        except Exception as error:
            world.fault("answer", f"{story.__name__}: {error if isinstance(error, Fault) else traceback.format_exc()}")
        time.sleep(rng.random())


def enter(world, kind, faults):
    for text in faults:
        if text not in world.faults[kind]:
            world.fault(kind, text)


def tidy_up(world, users):
    while wait(users, SECONDS_BETWEEN_GCS).not_done:
        enter(world, "answer", audit.logs(world))
        try:
            kept = world.ask("gc", "--yes", "--older-than", "2m")["kept"]
            kept = {name: reason for name, reason in kept.items() if name.startswith("p")}
            enter(world, "worktree", audit.kept_in_vain(world, kept))
            for name in kept:
                world.discard(name)
        except (Fault, CalledProcessError) as error:
            world.fault("answer", f"tidying up: {error}")


def churn(world, minutes, seed, users, kill_every):
    deadline, numbers, rng = time.monotonic() + minutes * 60, count(), random.Random(seed)
    with ThreadPoolExecutor(users + 1) as pool:
        told = [pool.submit(tell_stories, world, seed, numbers, deadline) for _ in range(users)]
        tidying = pool.submit(tidy_up, world, told)
        while time.monotonic() < deadline:
            time.sleep(rng.expovariate(1 / kill_every))
            kills.kill_some(world, rng)
    for each in (*told, tidying):
        each.result()


def beside_a_server(world, *settings):
    """The console's server lives through the whole soak, so a leak would add up in it."""
    with serving(world.user) as world.server:
        server = psutil.Process(world.server.process.pid)
        stories.through_the_server(world, random.Random(0))
        before = server.num_fds()
        churn(world, *settings)
        time.sleep(1)
        enter(world, "process", (f"the server has the child {child}" for child in server.children()))
        if (after := server.num_fds()) > before:
            world.fault("descriptor", f"the server had {before} and has {after}: {server.open_files()}")


def examine(world):
    past = audit.Past(world)
    enter(world, "verdict", audit.verdicts(past))
    enter(world, "process", audit.processes(world))
    enter(world, "answer", [*audit.main_branch(world), *audit.logs(world)])
    enter(world, "descriptor", audit.inherited_descriptors(world))
    kept = audit.collect(world)
    enter(world, "worktree", audit.worktrees(world, kept))
    enter(world, "branch", audit.branches(world, kept))
    enter(world, "lock", audit.locks(world))
    enter(world, "file", audit.litter(world))
    return len(past.starts)


def soak_one_project(minutes, seed, users, kill_every):
    folder = Path(tempfile.mkdtemp(prefix="meridian-soak-", dir="/var/tmp")).resolve()
    world = World(User(folder))
    try:
        beside_a_server(world, minutes, seed, users, kill_every)
        spawns = examine(world)
    finally:
        world.user.leave()
    print(*(f"{name}: {number}" for name, number in sorted(world.counts.items())), sep=", ", file=sys.stderr)
    report(f"Spawns in {minutes:g} minutes", spawns)
    report("Missions", world.counts["mission"])
    report("Kills", sum(number for name, number in world.counts.items() if name.startswith("kills")))
    for kind, name in KINDS.items():
        report(name, len(world.faults[kind]), at_most=0)
    if any(world.faults.values()):
        print(f"The project is kept in {folder}.", file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    return 0


def main(minutes=MINUTES, seed=1, users=3, kill_every=KILL_EVERY, players=1):
    deadline, seeds = time.monotonic() + minutes * 60, count(seed)
    with ThreadPoolExecutor(max(players, 1)) as pool:
        playing = [pool.submit(games.play_until, deadline, seeds) for _ in range(players)]
        has_failed = soak_one_project(minutes, seed, users, kill_every) if users else 0
    if players:
        has_failed |= games.report_on(sum((each.result() for each in playing), Counter()))
    return has_failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=MINUTES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--users", type=int, default=3, help="how many stories run at once; three need under one core")
    parser.add_argument("--kill-every", type=float, default=KILL_EVERY, help="mean seconds between random kills")
    parser.add_argument("--players", type=int, default=1, help="how many games of random git run at once")
    sys.exit(main(**vars(parser.parse_args())))
