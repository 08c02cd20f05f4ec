"""1,000 random kills of launchers, supervisors and waiters under load; and 200 spawns at once."""

import fcntl
import json
import random
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import psutil
from measure import report, scratch_user

from support import eventually
from support.crashes import AGENT, faults


def ours(user):
    """Meridian's own Python processes: not the harnesses, nor their wrappers."""
    found = []
    for process in user.processes():
        with suppress(psutil.Error):
            if "python" in "".join(process.cmdline()[:1]):
                found.append(process)
    return found


def random_kills(user, wanted, rng):
    model, tasks = user.harness("agent", AGENT), count(1)
    launchers, waiters, printed, kills = {}, [], {}, 0
    while kills < wanted or launchers:
        for task, launcher in list(launchers.items()):
            if launcher.poll() is not None:
                del launchers[task]
                if line := launcher.communicate()[0]:
                    printed[task] = json.loads(line)["spawn_id"]
        waiters = [each for each in waiters if each.poll() is None]
        while kills < wanted and len(launchers) < 2:
            task = f"task-{next(tasks)}"
            launchers[task] = user.start(
                "spawn", "-m", model, "-p", task, env=user.env | {"PAUSE": f"{rng.random():.2f}"}
            )
        if len(waiters) < 2:
            waiters.append(user.start("spawn", "wait", stdout=subprocess.DEVNULL))
        time.sleep(rng.random() * 0.3)
        if kills < wanted and (alive := ours(user)):
            for victim in alive if rng.random() < 0.03 else [rng.choice(alive)]:
                with suppress(psutil.Error):
                    victim.kill()
                    kills += 1
    for waiter in waiters:
        waiter.wait()
    found = faults(user, printed)
    print(*found, sep="\n", end="\n" * bool(found))
    finished = len((user.home / "ended").read_text().split())
    report(f"faults in {kills} kills ({len(printed)} ids given, {finished} agents ran)", len(found), at_most=0)


def at_once(user, number):
    script = 'task=$(cat); echo >> "$HOME/up"; flock -s "$HOME/gate" true; echo "did $task"; exit $((task % 3 == 0))'
    model = user.harness("gated", script)

    with open(user.home / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        ids = [user.spawn("-m", model, "-p", task) for task in range(number)]
        eventually(lambda: len((user.home / "up").read_text()) == number, 300)
    shown = user("spawn", "wait", *ids, "--json").json()["spawns"]
    wanted = [("succeeded" if task % 3 else "failed", f"did {task}") for task in range(number)]
    right = sum((each["status"], each["report"]) == outcome for each, outcome in zip(shown, wanted, strict=True))
    report(f"right verdicts of {number} spawns running at once", right, at_least=number)


def main(kills="1000"):
    with scratch_user() as user:
        random_kills(user, int(kills), random.Random(1))
    with scratch_user() as user:
        at_once(user, 200)


if __name__ == "__main__":
    main(*sys.argv[1:])
