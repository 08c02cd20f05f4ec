"""The story of a mission: its plan is edited, its tasks ask and collide, and it is resumed until it is done."""

import json
import time
from contextlib import suppress

from soaking.steps import MODELS, WAIT, expect, expect_in_inbox, merge, tries
from soaking.world import Refused


class Plan:
    """Some tasks edit one file, and so conflict. Some make one claim, and so fail the check only when merged."""

    def __init__(self, world):
        self.world, self.goal = world, f"shared{next(world.numbers)}"
        self.path = world.user.home / f"{self.goal}.toml"
        self.path.write_text(f'goal = "{self.goal}"\nchecks = ["check"]\nretries = 1\nparallel = 3\n')
        self.jobs = []
        self.sound = []
        """The jobs that can be merged."""

    def add_task(self, rng):
        writes = rng.choice(["right"] * 7 + ["wrong at first", "wrong"])
        after = rng.sample(self.jobs, len(self.jobs) // 3)
        collides = rng.choice([{}, {"shares": self.goal}, {"claims": self.goal}])
        self.jobs.append(job := self.world.job(rng, writes=writes, asks=rng.random() < 0.15, turns=2, **collides))
        if writes != "wrong" and set(after) <= set(self.sound):
            self.sound.append(job)
        with open(self.path, "a") as file:
            file.write(f'[[task]]\nid = "{job}"\nprompt = "Do {job}"\nmodel = "{rng.choice(MODELS)}"\n')
            file.write(f"after = {json.dumps(after)}\n")

    def sharing(self):
        return sorted(job for job in self.sound if self.world.scripts[job].get("shares"))


def run(world, rng, plan):
    if started := world.perhaps_cut_short(rng, 0.5, "mission", "run", plan.path):
        return started["mission_id"]
    listed = [each for each in world.ask("mission", "list")["missions"] if each["goal"] == plan.goal]
    name = (listed[0] if listed else world.ask("mission", "run", plan.path))["mission_id"]
    world.note("killed", part="launcher", spawn=name)
    return name


def answer(world, rng, name, task):
    """A kill can undo an answer, and the task then still asks."""
    with suppress(Refused):
        if not world.perhaps_cut_short(rng, 1, "spawn", "answer", task["spawn_id"], f"Yes{task['id']}"):
            world.note("killed", part="launcher", spawn=name)


def carry_out(world, rng, name, plan):
    """Answer and resume until all that can be merged is. Gives the mission's status, and its merged tasks."""
    for _ in tries(f"{name} has not merged {plan.sound}"):
        status = world.ask("mission", "wait", name, *WAIT)["status"]
        expect(status != "running", f"{name} is still running")
        tasks = world.ask("mission", "show", name)["tasks"]
        merged = {task["id"] for task in tasks if task["status"] == "succeeded"}
        if asking := [task for task in tasks if task["failure_reason"] == "blocked"]:
            expect_in_inbox(world, asking[0]["spawn_id"], "spawn answer")
            answer(world, rng, name, asking[0])
        elif merged >= set(plan.sound) and not any(task["status"] == "running" for task in tasks):
            return status, merged
        else:
            world.ask("mission", "resume", name)


def examine_branch(world, name, plan):
    branch = f"meridian/{name}"
    expect(world.files(branch) & set(plan.jobs) == set(plan.sound), f"{branch} does not hold exactly {plan.sound}")
    if sharing := plan.sharing():
        lines = sorted(world.user.git("show", f"{branch}:work/{plan.goal}").split())
        expect(lines == sharing, f"{name} has the shared lines {lines}, not {sharing}")
    # Claims are only added, so a commit that failed the check would have added a second one.
    claiming = world.user.git("log", "--format=%h", f"-S{plan.goal}", branch, "--", "work/*.claim").split()
    expect(len(claiming) <= 1, f"the merge queue of {name} let the same claim in twice: {claiming}")


def merge_after_conflict(world, rng, name, plan):
    """The user commits to the file that the tasks share, so the mission needs a sync. Gives its merge's status."""
    world.commit(path := f"work/{plan.goal}", "user\n")
    for _ in tries(f"{name} is not up to date"):
        if not world.perhaps_cut_short(rng, 0.5, "mission", "sync", name):
            world.note("killed", part="launcher", spawn=name)
        world.ask("mission", "wait", name, *WAIT)
        if (outcome := merge(world, rng, "mission", name)) != "conflict":
            break
    lines = sorted(world.user.git("show", f"main:{path}").split())
    expect(lines == [*plan.sharing(), "user"], f"after {name}, which is {outcome}, {path} has {lines}")
    return outcome


def mission(world, rng):
    plan = Plan(world)
    for _ in range(rng.randint(2, 4)):
        plan.add_task(rng)
    name = run(world, rng, plan)
    if rng.random() < 0.4:
        time.sleep(rng.random() * 6)
        plan.add_task(rng)
        if not world.perhaps_cut_short(rng, 0.5, "mission", "edit", name):
            world.note("killed", part="launcher", spawn=name)
            world.ask("mission", "edit", name)
    if rng.random() < 0.2:
        time.sleep(rng.random() * 6)
        world.note("cancelled", spawn=name)
        world.ask("mission", "cancel", name)
    status, merged = carry_out(world, rng, name, plan)
    expect(merged == set(plan.sound), f"{name} says that it merged {merged}, and should have merged {plan.sound}")
    expect(status != "succeeded" or plan.sound == plan.jobs, f"{name} succeeded without all its tasks")
    examine_branch(world, name, plan)
    if status == "succeeded":
        expect_in_inbox(world, name, "mission merge")
    if merged:
        needs_sync = status == "succeeded" and plan.sharing() and rng.random() < 0.5
        outcome = merge_after_conflict(world, rng, name, plan) if needs_sync else merge(world, rng, "mission", name)
        expect(outcome.endswith("merged") and merged <= world.files("main"), f"{name} is not on main: {outcome}")
    for job in merged:
        world.note("merged", job=job)
    if plan.sound != plan.jobs:
        world.insist(rng, 0.5, "mission", "discard", name)
    expect_in_inbox(world, name, None)


WEIGHTS = {mission: 3}
