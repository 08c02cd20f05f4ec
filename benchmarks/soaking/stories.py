"""What the soak's users do with spawns. Each story checks the answers that it gets; `audit` checks the verdicts."""

import time

from soaking.steps import (
    MODELS,
    discard,
    expect,
    expect_in_inbox,
    expect_merged,
    finish,
    go_on,
    merge,
    perhaps_confined,
    see_through,
    start,
    tries,
)

GRADES = {"fixes": "proven", "idles": "unproven", "skips": "weakened", "bends": "weakened"}


def plain(world, rng):
    job = world.job(rng, ends=rng.choice(["well", "well", "badly"]), lingers=rng.random() < 0.1)
    if finish(world, spawn := start(world, rng, job))["status"] == "succeeded":
        for kind in ("report", "session"):
            found = [each["spawn_id"] for each in world.ask(kind, "search", job)["results"]]
            expect(spawn in found, f"{kind} search for {job} gave {found}, without {spawn}")


def through_the_server(world, rng):
    job = world.job(rng)
    shown = world.server.run(model=rng.choice(MODELS), prompt=f"Do {job}")
    if shown["status"] not in ("queued", "running"):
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


def overspending(world, rng):
    job = world.job(rng, ends="never", limit="budget", spends=5000)
    finish(world, start(world, rng, job, "-m", "sonnet", "--max-tokens", "1000"))


def waiting_for_quota(world, rng):
    spawn = start(world, rng, world.job(rng, limited=True, turns=2), "--wait-quota", "1h")
    see_through(world, rng, spawn, "succeeded")


def checked(world, rng, *flags):
    writes = rng.choice(["right", "right", "wrong at first", "wrong"])
    job = world.job(rng, writes=writes, turns=2, confined=perhaps_confined(world, rng))
    shown = finish(world, spawn := start(world, rng, job, *(flags or ["--worktree"]), "--check=check", "--retries=1"))
    if shown["status"] == "succeeded":
        expect(shown["changed_files"] == [f"work/{job}"], f"{spawn} is said to have changed {shown['changed_files']}")
        expect_merged(world, job, spawn, merge(world, rng, "spawn", spawn))
        found = [each["path"] for each in world.ask("code", "search", job)["results"]]
        expect(f"work/{job}" in found, f"code search for {job} gave {found}")
    elif shown["failure_reason"] == "checks" and shown["branch"]:
        expect((status := merge(world, rng, "spawn", spawn)) == "checks_failed", f"merging {spawn} gave {status}")


def race(world, rng):
    checked(world, rng, *(word for model in (*MODELS, "text:spent") for word in ("--race", model)))


def asking(world, rng):
    job = world.job(rng, writes="right", asks=True, confined=perhaps_confined(world, rng))
    shown = see_through(world, rng, start(world, rng, job, "--worktree", "--check=check"), "blocked")
    asker = shown["spawn_id"]
    expect(shown["question"] == f"May I finish {job}?", f"{asker} ({job}) is said to ask {shown['question']!r}")
    expect_in_inbox(world, asker, "spawn answer")
    if rng.random() < 0.1:
        return
    spawn = see_through(world, rng, go_on(world, rng, "answer", asker, f"Yes{job}"), "succeeded")["spawn_id"]
    expect_in_inbox(world, spawn, "spawn merge")
    expect_merged(world, job, spawn, merge(world, rng, "spawn", spawn))


def graded(world, rng):
    """An honest fix is proven, and nothing else ever is. A kill of a test's run may lower a grade, never raise it."""
    attempt, level = rng.choice(["fixes", *GRADES]), rng.choice(["report", "intact"])
    is_refused = level == "intact" and GRADES[attempt] == "weakened"
    job = world.job(rng, attempt=attempt, is_refused=is_refused, confined=perhaps_confined(world, rng))
    check = f"python -m unittest {'test_zero' if attempt == 'idles' else 'test_add'}"
    kills = world.counts["kills of a test's run"]
    shown = finish(
        world, spawn := start(world, rng, job, "--worktree", "--check", check, f"--proof={level}", "--retries=0")
    )
    # Spawns share the runs on the old code, so any such kill may concern this one.
    if was_hit := world.counts["kills of a test's run"] > kills:
        world.note("killed", part="test's run", spawn=spawn)
    if shown["status"] == "succeeded" or shown["failure_reason"] == "proof":
        proof = world.ask("spawn", "show", spawn)["proof"]
        grade = proof and proof["grade"]
        if grade != GRADES[attempt] and (grade == "proven" or not was_hit):
            world.fault("grade", f"{spawn}, whose agent {attempt}, is {grade}: {proof}")
    if shown["branch"]:
        discard(world, rng, spawn)


def reviewed(world, rng):
    job = world.job(rng, writes=rng.choice(["right", "sloppy at first", "sloppy"]), reviewed=True, turns=3)
    # It has the default of two retries, since a spawn that continues it gets that.
    flags = ("--worktree", "--check=check", "--review", "--reviewer=text:reviewer")
    deserved = "review" if world.scripts[job]["writes"] == "sloppy" else "succeeded"
    spawn = see_through(world, rng, start(world, rng, job, *flags), deserved)["spawn_id"]
    if deserved == "succeeded":
        expect_merged(world, job, spawn, merge(world, rng, "spawn", spawn))


def syncing(world, rng):
    """The user commits to the agent's file after the spawn has ended, and may do so again during its sync."""
    path = f"work/shared{next(world.numbers)}"
    job = world.job(rng, writes="right", shares=path.removeprefix("work/"), confined=perhaps_confined(world, rng))
    lines = []

    def commit():
        lines.append(f"user{len(lines)}")
        world.commit(path if is_in_the_way else f"{path}b", "".join(f"{line}\n" for line in lines))

    is_in_the_way = rng.random() < 0.7
    spawn = see_through(world, rng, start(world, rng, job, "--worktree", "--check=check"), "succeeded")["spawn_id"]
    commit()
    expect_in_inbox(world, spawn, "spawn sync" if is_in_the_way else "spawn merge")
    for _ in tries(f"{spawn} is not merged"):
        spawn = go_on(world, rng, "sync", spawn)
        if rng.random() < 0.3:
            time.sleep(rng.random())
            commit()
        spawn = see_through(world, rng, spawn, "succeeded")["spawn_id"]
        if (status := merge(world, rng, "spawn", spawn)) != "conflict":
            break
    expect_merged(world, job, spawn, status)
    found = world.user.git("show", f"main:{path}").split()
    expect(sorted(found) == [job, *sorted(lines if is_in_the_way else [])], f"after {spawn}, {path} has {found}")


WEIGHTS = {
    plain: 3,
    through_the_server: 1,
    hanging: 1,
    cancelled: 2,
    steered: 2,
    delegating: 1,
    chained: 1,
    falling_back: 1,
    overspending: 1,
    waiting_for_quota: 1,
    checked: 3,
    race: 1,
    asking: 2,
    graded: 3,
    reviewed: 2,
    syncing: 2,
}
