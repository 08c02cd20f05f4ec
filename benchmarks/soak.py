"""Stories of users under random kills, and then an audit.

    python benchmarks/soak.py [--minutes 60] [--seed 1] [--users 3] [--kill-every 3] [--players 1]
                              [--rest 0.5] [--forge gitea] [--only STORY ...]

Beside those stories, each player plays games of random git in projects of their own, with the seeds from `--seed` on.
`--users 0` leaves only the games.

The seed fixes what each story does, but not where a kill lands. A fault is printed with the lines of the ledger
that concern it, and makes the exit code 1. The project is then kept. `notes/` in its HOME has the whole ledger, and a
copy of the folder of each spawn that a fault names.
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
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil
from measure import report, size
from soaking import audit, games, kills, missions, pulls, steps, stories
from soaking.world import Fault, World, pause

from support import eventually
from support.user import User
from support.web import serving

SECONDS_BETWEEN_GCS = 45
WEIGHTS = stories.WEIGHTS | missions.WEIGHTS | pulls.WEIGHTS
KINDS = {
    "verdict": "Wrong verdicts",
    "grade": "Wrong grades",
    "inbox": "Entries of the inbox that are missing or needless",
    "notice": "Notices that are lost, wrong or sent twice",
    "forge": "Spawns, pull requests or comments that are lost or made twice",
    "sandbox": "Writes outside the sandbox",
    "answer": "Other wrong answers, and internal errors",
    "process": "Processes left",
    "descriptor": "Descriptors leaked",
    "worktree": "Worktrees left, but for unmerged work that `gc` names",
    "branch": "Branches left, likewise",
    "lock": "Locks left",
    "file": "Temporary files left",
}


class Settings(NamedTuple):
    minutes: float = size(60, 0.02)
    seed: int = 1
    users: int = size(3, 2)
    kill_every: float = size(3, 1)
    players: int = 1
    rest: float = 0.5
    forge: str = size("gitea", "github")
    only: tuple = size((), ("plain", "asking"))


@contextmanager
def going_on_after_errors(world, doing):
    """An error counts as a fault, and does not end the soak."""
    try:
        yield
    except Exception as error:
        world.fault("answer", f"{doing}: {error if isinstance(error, Fault) else traceback.format_exc()}")


def tell_stories(world, settings, numbers, deadline):
    weights = {story: weight for story, weight in WEIGHTS.items() if story.__name__ in settings.only} or WEIGHTS
    while (began := time.monotonic()) < deadline:
        rng = random.Random(f"{settings.seed} {(number := next(numbers))}")
        story = rng.choices(list(weights), list(weights.values()))[0]
        world.counts[story.__name__] += 1
        world.stories_began[number] = began
        with going_on_after_errors(world, f"story {number}, {story.__name__}"):
            story(world, rng)
        del world.stories_began[number]
        pause(settings.rest, began, deadline)


def enter(world, kind, faults):
    with going_on_after_errors(world, f"the audit of each {kind}"):
        for text in faults:
            if text not in world.faults[kind]:
                world.fault(kind, text)


def tidy_up(world, users, rng):
    """Now and then collect what ended before any story under way began, and discard its unmerged work."""
    while wait(users, SECONDS_BETWEEN_GCS).not_done:
        enter(world, "answer", audit.logs(world))
        with going_on_after_errors(world, "tidying up"):
            age = time.monotonic() - min([time.monotonic(), *world.stories_began.copy().values()])
            kept = world.insist(rng, 3, "gc", "--yes", "--older-than", f"{age + 30:.0f}s")["kept"]
            kept = {name: reason for name, reason in kept.items() if name.startswith("p")}
            enter(world, "worktree", audit.kept_in_vain(world, kept))
            for name in kept:
                steps.discard(world, rng, name)


def churn(world, settings):
    deadline, numbers, rng = time.monotonic() + settings.minutes * 60, count(), random.Random(settings.seed)
    with ThreadPoolExecutor(settings.users + 1) as pool:
        told = [pool.submit(tell_stories, world, settings, numbers, deadline) for _ in range(settings.users)]
        tidying = pool.submit(tidy_up, world, told, random.Random(settings.seed))
        while time.monotonic() < deadline:
            time.sleep(rng.expovariate(1 / settings.kill_every))
            # A story that took the kills of those who rest would seldom get to its end.
            if rng.random() * settings.users < len(world.stories_began):
                kills.kill_some(world, rng)
    for each in (*told, tidying):
        each.result()


def beside_a_server(world, settings):
    """The console's server lives through the whole soak, so a leak would add up in it."""
    with serving(world.user) as world.server:
        server = psutil.Process(world.server.process.pid)
        stories.through_the_server(world, random.Random(0))
        before = server.num_fds()
        churn(world, settings)
        with suppress(AssertionError):
            eventually(lambda: not server.children() and server.num_fds() <= before, 120)
        enter(world, "process", (f"the server has the child {child}" for child in server.children()))
        if (after := server.num_fds()) > before:
            world.fault("descriptor", f"the server had {before} and has {after}: {server.open_files()}")


def examine(world):
    past = audit.Past(world)
    enter(world, "verdict", audit.verdicts(past))
    enter(world, "process", audit.processes(world))
    enter(world, "inbox", audit.inbox(past))
    enter(world, "notice", audit.notices(past))
    enter(world, "sandbox", audit.escapes(past))
    enter(world, "answer", audit.main_branch(world))
    enter(world, "answer", audit.logs(world))
    enter(world, "descriptor", audit.inherited_descriptors(world))
    kept = audit.collect(world)
    enter(world, "worktree", audit.worktrees(world, kept))
    enter(world, "branch", audit.branches(world, kept))
    enter(world, "lock", audit.locks(world))
    enter(world, "file", audit.litter(world))
    return len(past.starts)


def soak_one_project(settings):
    folder = Path(tempfile.mkdtemp(prefix="meridian-soak-", dir="/var/tmp")).resolve()
    world = World(User(folder))
    try:
        (folder / "forge").mkdir()
        with pulls.forge_of(settings.forge, folder / "forge") as world.forge:
            world.forge.attach(world.user)
            beside_a_server(world, settings)
        spawns = examine(world)
    finally:
        world.user.leave()
    print(*(f"{name}: {number}" for name, number in sorted(world.counts.items())), sep=", ", file=sys.stderr)
    report(f"Spawns in {settings.minutes:g} minutes", spawns)
    report("Missions", world.counts["mission"])
    report("Labelled issues and pull requests", world.counts["labelled_issue"] + world.counts["pull_request"])
    report("Kills", sum(number for name, number in world.counts.items() if name.startswith("kills")))
    for kind, name in KINDS.items():
        report(name, len(world.faults[kind]), at_most=0)
    if any(world.faults.values()):
        print(f"The project is kept in {folder}.", file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    return 0


def main(**chosen):
    settings = Settings(**chosen)
    deadline, seeds = time.monotonic() + settings.minutes * 60, count(settings.seed)
    with ThreadPoolExecutor(max(settings.players, 1)) as pool:
        playing = [pool.submit(games.play_until, deadline, seeds, settings.rest) for _ in range(settings.players)]
        has_failed = soak_one_project(settings) if settings.users else 0
    if settings.players:
        has_failed |= games.report_on(sum((each.result() for each in playing), Counter()))
    return has_failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--users", type=int, help="how many stories run at once")
    parser.add_argument("--kill-every", type=float, help="mean seconds between random kills, while no user rests")
    parser.add_argument("--players", type=int, help="how many games of random git run at once")
    parser.add_argument("--rest", type=float, help="the pause after a story, as a share of its time; 0 uses more CPU")
    parser.add_argument("--forge", choices=["gitea", *pulls.STAND_INS], help="all but Gitea are stand-ins")
    names = [story.__name__ for story in WEIGHTS]
    parser.add_argument("--only", nargs="+", choices=names, metavar="STORY", help=f"of: {', '.join(names)}")
    parser.set_defaults(**Settings()._asdict())
    sys.exit(main(**vars(parser.parse_args())))
