"""The steps that stories share."""

from soaking.world import PATIENCE, Fault, Refused

MODELS = ("text:good", "sonnet")
WAIT = ("--timeout", f"{PATIENCE - 100}s")
MOST_TRIES = 200
"""How often a user takes a step again that kills keep undoing."""


def expect(condition, text):
    if not condition:
        raise Fault(text)


def tries(what):
    """Count a user's tries. To run out of them is a fault."""
    yield from range(MOST_TRIES)
    raise Fault(f"{what} after {MOST_TRIES} tries")


def start(world, rng, job, *flags):
    model = () if {"-m", "--race"} & set(flags) else ("-m", rng.choice(MODELS))
    confine = ["--confine"] if world.scripts[job].get("confined") else []
    command = ("spawn", *model, *flags, *confine, "--key", job, "-p", f"Do {job}")
    if not (answer := world.perhaps_cut_short(rng, 0.25, *command)):
        world.note("killed", part="launcher", spawn=(answer := world.ask(*command))["spawn_id"])
    return answer["spawn_id"]


def perhaps_confined(world, rng):
    return rng.random() < 0.3 and world.can_confine


def go_on(world, rng, verb, spawn, *words):
    """Start a spawn that continues another. If the command is killed, the user looks whether it did."""
    if answer := world.perhaps_cut_short(rng, 0.4, "spawn", verb, spawn, *words):
        later = answer["spawn_id"]
    elif started := world.starts(continues=spawn):
        world.note("killed", part="launcher", spawn=(later := started[0]["id"]))
    else:
        later = world.ask("spawn", verb, spawn, *words)["spawn_id"]
    world.note(verb, spawn=later, of=spawn)
    return later


def finish(world, spawn):
    while not (answer := world.attempt("spawn", "wait", spawn, *WAIT)):
        pass
    shown, code = answer[0]["spawns"][0], answer[1]
    expect(code != 124, f"{spawn} is still {shown['status']}")
    expect(code == (shown["status"] != "succeeded"), f"wait exited with {code} for {spawn}, which {shown['status']}")
    world.note("told", spawn=spawn, status=shown["status"])
    return shown


def see_through(world, rng, spawn, deserved):
    """Wait for a spawn, and continue it for as long as kills keep it from the outcome that it deserves."""
    for _ in tries(f"{spawn} is not {deserved}"):
        shown = finish(world, spawn)
        if (outcome := shown["failure_reason"] or shown["status"]) == deserved:
            return shown
        # The audit judges the verdicts of those that were hit.
        family = [spawn, *(each["id"] for each in world.starts(parent_id=spawn))]
        was_hit = any(world.killed[each] for each in family)
        expect(was_hit and outcome != "blocked", f"{spawn} is {outcome}, not {deserved}: {shown['failure_detail']}")
        spawn = go_on(world, rng, "--continue", spawn)


def merge(world, rng, kind, name):
    """The status of a merge. One that the user's commits overtake too often is refused, and run again."""
    while True:
        commits = world.counts["commits by the user"]
        try:
            return world.insist(rng, 1, kind, "merge", name)["status"]
        except Refused:
            if world.counts["commits by the user"] == commits and not world.committing.locked():
                raise


def expect_merged(world, job, spawn, status):
    expect(status.endswith("merged") and job in world.files("main"), f"{spawn} ({job}) is not on main: {status}")
    world.note("merged", job=job, spawn=spawn)
    expect_in_inbox(world, spawn, None)


def expect_in_inbox(world, name, command):
    """The inbox has one entry for a spawn or a mission, whose next command begins so; or none, if that is None."""
    found = [each["command"] for each in world.ask("inbox")["items"] if each["id"] == name]
    is_right = len(found) == 1 and found[0].startswith(f"meridian {command} {name}") if command else not found
    expect(is_right, f"for {name} the inbox has {found}, and not {command}")


def discard(world, rng, spawn):
    for each in world.insist(rng, 0.4, "spawn", "discard", spawn)["spawn_ids"]:
        world.note("dropped", spawn=each)
