"""Games of random git, each in a new project. The tests play the same game with a few seeds."""

import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from measure import report, size
from soaking.world import pause

from support.user import User
from work_rules.game import Broken, Game

STEPS = size(20, 2)
FAULTS = {
    1: "Merges of what was not shown, or not checked",
    2: "Unmerged work deleted",
    3: "Uncommitted files lost, or put on a branch",
    4: "Work read as no change",
    0: "Other wrong answers in the games",
}


def play(seed):
    """What happened in one game, counted. It ends at its first fault, and its project is then kept."""
    folder = Path(tempfile.mkdtemp(prefix=f"meridian-game-{seed}-", dir="/var/tmp")).resolve()
    user = User(folder)
    game = Game(user, seed, moments=("before", "during", "after"))
    try:
        game.play(STEPS)
    except Exception as error:
        game.counts[FAULTS[error.rule if isinstance(error, Broken) else 0]] += 1
        (folder / "log").write_text(traceback.format_exc())
        print(f"FAULT (seed {seed}): {error}\nThe project and the log are kept in {folder}.", file=sys.stderr)
    user.leave()
    if not (folder / "log").exists():
        shutil.rmtree(folder)
    return game.counts + Counter(games=1)


def play_until(deadline, seeds, rest):
    counts = Counter()
    while time.monotonic() < deadline:
        began = time.monotonic()
        counts += play(next(seeds))
        # A game never waits, so it would take a whole core.
        pause(6 * rest, began, deadline)
    return counts


def report_on(counts):
    """Print the figures, and give 1 if any game had a fault."""
    print(*(f"{name}: {number}" for name, number in sorted(counts.items())), sep=", ", file=sys.stderr)
    report(f"Games of random git, of {STEPS} steps", counts["games"])
    report("Merges in them", counts["merges: merged"])
    report("Kills of git", counts["kills of git"])
    for name in FAULTS.values():
        report(name, counts[name], at_most=0)
    return int(any(counts[name] for name in FAULTS.values()))
