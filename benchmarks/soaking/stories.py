"""What the soak's users do. Each story checks the answers that it gets; `audit` checks the verdicts."""

import json
import time

from soaking.world import PATIENCE, Fault

MODELS = ("text:good", "sonnet")
WAIT = ("--timeout", f"{PATIENCE // 2}s")


def expect(condition, text):
    if not condition:
        raise Fault(text)


def start(world, rng, job, *flags):
    model = () if {"-m", "--race"} & set(flags) else ("-m", rng.choice(MODELS))
    command = ("spawn", *model, *flags, "--key", job, "-p", f"Do {job}")
    if not (answer := world.perhaps_cut_short(rng, 0.25, *command)):
        world.note("killed", part="launcher", spawn=(answer := world.ask(*command))["spawn_id"])
    return answer["spawn_id"]


def finish(world, spawn):
    while not (answer := world.attempt("spawn", "wait", spawn, *WAIT)):
        pass
    shown, code = answer[0]["spawns"][0], answer[1]
    expect(code != 124, f"{spawn} is still {shown['status']}")
    expect(code == (shown["status"] != "succeeded"), f"wait exited with {code} for {spawn}, which {shown['status']}")
    world.note("told", spawn=spawn, status=shown["status"])
    return shown


def merge(world, rng, kind, name):
    return (world.perhaps_cut_short(rng, 1, kind, "merge", name) or world.ask(kind, "merge", name))["status"]


def plain(world, rng):
    job = world.job(rng, ends=rng.choice(["well", "well", "badly"]), lingers=rng.random() < 0.1)
    if finish(world, spawn := start(world, rng, job))["status"] == "succeeded":
        for kind in ("report", "session"):
            found = [each["spawn_id"] for each in world.ask(kind, "search", job)["results"]]
            expect(spawn in found, f"{kind} search for {job} gave {found}, without {spawn}")


def through_the_server(world, rng):
    job = world.job(rng)
    shown = world.server.run(model=rng.choice(MODELS), prompt=f"Do {job}")
    world.note("told", spawn=shown["spawn_id"], status=shown["status"])
    world.server.get("/overview")


def hanging(world, rng):
    flag, limit = rng.choice([("--timeout", "timeout"), ("--idle-timeout", "stalled")])
    finish(world, start(world, rng, world.job(rng, ends="never", limit=limit), flag, "3s"))


def cancelled(world, rng):
    child = world.job(rng, pause=5) if rng.random() < 0.4 else None
    spawn = start(world, rng, world.job(rng, ends=rng.choice(["well", "never"]), child=child))
    time.sleep(rng.random() * 3)
    world.note("cancelled", spawn=spawn)
    world.note("told", spawn=spawn, status=world.ask("spawn", "cancel", spawn)["status"])


def steered(world, rng):
    spawn = start(world, rng, world.job(rng, turns=3))
    for _ in range(2):
        time.sleep(rng.random() * 2)
        message = f"message{next(world.numbers)}x"
        world.note("sent", spawn=spawn, message=message, status=world.ask("spawn", "send", spawn, message)["status"])
    finish(world, spawn)


def delegating(world, rng):
    finish(world, start(world, rng, world.job(rng, child=world.job(rng))))


def chained(world, rng):
    first = start(world, rng, world.job(rng, ends=rng.choice(["well", "well", "badly"])))
    second = start(world, rng, world.job(rng), "--after", first, "--from", first)
    world.note("follows", spawn=second, first=first)
    finish(world, second)
    finish(world, first)


def falling_back(world, rng):
    finish(world, start(world, rng, world.job(rng, turns=2), "-m", "text:spent", "--fallback", rng.choice(MODELS)))


def checked(world, rng, *flags):
    job = world.job(rng, writes=rng.choice(["right", "right", "wrong at first", "wrong"]), turns=2)
    shown = finish(world, spawn := start(world, rng, job, *(flags or ["--worktree"]), "--check=check", "--retries=1"))
    if shown["status"] == "succeeded":
        expect(shown["changed_files"] == [f"work/{job}"], f"{spawn} is said to have changed {shown['changed_files']}")
        status = merge(world, rng, "spawn", spawn)
        expect(status.endswith("merged") and job in world.files("main"), f"{spawn} ({job}) is not on main: {status}")
        world.note("merged", job=job)
        found = [each["path"] for each in world.ask("code", "search", job)["results"]]
        expect(f"work/{job}" in found, f"code search for {job} gave {found}")
    elif shown["failure_reason"] == "checks" and shown["branch"]:
        expect((status := merge(world, rng, "spawn", spawn)) == "checks_failed", f"merging {spawn} gave {status}")


def race(world, rng):
    checked(world, rng, *(word for model in (*MODELS, "text:spent") for word in ("--race", model)))


def plan(world, rng):
    """A plan's text, its jobs, and those that can be merged. Some edit one file, and so conflict."""
    shared, jobs, sound = f"shared{next(world.numbers)}", [], []
    lines = [f'goal = "{shared}"\nchecks = ["check"]\nretries = 1\nparallel = 3']
    for _ in range(rng.randint(2, 5)):
        writes, after = rng.choice(["right"] * 7 + ["wrong at first", "wrong"]), rng.sample(jobs, len(jobs) // 3)
        jobs.append(job := world.job(rng, writes=writes, shares=rng.random() < 0.4 and shared, turns=2))
        sound += [job] * (writes != "wrong" and set(after) <= set(sound))
        lines.append(
            f'[[task]]\nid = "{job}"\nprompt = "Do {job}"\nmodel = "{rng.choice(MODELS)}"\nafter = {json.dumps(after)}'
        )
    (path := world.user.home / f"{shared}.toml").write_text("\n".join(lines))
    return path, jobs, sound


def mission(world, rng):
    path, jobs, sound = plan(world, rng)
    if not (started := world.perhaps_cut_short(rng, 0.5, "mission", "run", path)):
        listed = world.ask("mission", "list")["missions"]
        started = next((each for each in listed if each["goal"] == path.stem), None) or world.ask(
            "mission", "run", path
        )
        world.note("killed", part="launcher", spawn=started["mission_id"])
    name = started["mission_id"]
    if rng.random() < 0.2:
        time.sleep(rng.random() * 6)
        world.note("cancelled", spawn=name)
        world.ask("mission", "cancel", name)
    for resumes in range(20):
        if resumes:
            world.ask("mission", "resume", name)
        status = world.ask("mission", "wait", name, *WAIT)["status"]
        expect(status != "running", f"{name} is still running")
        tasks = world.ask("mission", "show", name)["tasks"]
        merged = {task["id"] for task in tasks if task["status"] == "succeeded"}
        if merged >= set(sound) and not any(task["status"] == "running" for task in tasks):
            break
    branch = f"meridian/{name}"
    expect(merged == set(sound), f"{name} says that it merged {merged}, and should have merged {sound}")
    expect(status != "succeeded" or sound == jobs, f"{name} succeeded without all its tasks")
    expect(world.files(branch) & set(jobs) == merged, f"{branch} does not hold exactly {merged}")
    if sharing := sorted(job for job in sound if world.scripts[job]["shares"]):
        lines = sorted(world.user.git("show", f"{branch}:work/{path.stem}").split())
        expect(lines == sharing, f"{branch} has the shared lines {lines}, not {sharing}")
    if sound:
        status = merge(world, rng, "mission", name)
        expect(status.endswith("merged") and merged <= world.files("main"), f"{name} is not on main: {status}")
    for job in sound:
        world.note("merged", job=job)


WEIGHTS = {
    plain: 4,
    through_the_server: 2,
    hanging: 1,
    cancelled: 2,
    steered: 2,
    delegating: 1,
    chained: 1,
    falling_back: 1,
    checked: 4,
    race: 1,
    mission: 2,
}
