"""1,000 random kills of launchers, supervisors and waiters under load; and 200 spawns at once."""

import fcntl
import json
import random
import subprocess
import time
from contextlib import suppress
from itertools import count

import peers
import psutil
from measure import OURS, cost, report, scratch_user, size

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
    user.run("-m", model, "-p", "task-0")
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
    for fault in found:
        print(fault)
    finished = len((user.home / "ended").read_text().split())
    report(f"Faults in {kills:,} kills ({len(printed)} ids given out, {finished} agents run)", len(found), at_most=0)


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
    report(f"Right verdicts of {number} spawns running at once", right, at_least=number)


def survivors(tool):
    """How many of three agents deliver their work when all of the tool's own processes are killed in mid-turn."""
    delivered = 0
    for _ in range(size(3, 1)):
        with peers.user_of(tool) as user:
            peers.script_claude(user, 'touch "$HOME/up"; until [ -e "$HOME/go" ]; do sleep 0.1; done')
            cost(user, [*tool.command, *peers.spawn_arguments(tool)])
            eventually((user.home / "up").exists)
            for process in ours(user):
                process.kill()
            (user.home / "go").touch()
            wait = [*tool.command, "spawn", "wait", "p1"]
            delivered += not subprocess.run(wait, cwd=user.root, env=user.env, capture_output=True).returncode
    return delivered


def main():
    name, trials = "Spawns that succeed after their supervisor is killed", size(3, 1)
    report(f"{name}, of {trials}", survivors(OURS), at_least=trials, peer=peers.on_meridian_cli(survivors))
    with scratch_user() as user:
        random_kills(user, size(1000, 3), random.Random(1))
    with scratch_user() as user:
        at_once(user, size(200, 3))
