"""Random `kill -9`. A process is the soak's own if it has the scratch HOME, whose name is random."""

from collections import defaultdict
from contextlib import suppress

import psutil

PARTS = {
    "meridian.mission.conductor": "conductor",
    "meridian.race": "conductor",
    "meridian.review": "review",
    "meridian.spawn.supervisor.baseline": "test's run",
    "unittest": "test's run",
    "intake": "follower of the forge",
    "follow": "follower of the forge",
    "wait": "waiter",
}


def role(process, user):
    """Its part and the spawn that it serves, if it is one that the soak kills."""
    words, spawn = process.cmdline(), process.environ().get("MERIDIAN_SPAWN_ID")
    # Until it has started its own program, a child looks like its parent.
    if (parent := process.parent()) and parent.cmdline() == words:
        return None
    if words[:2] == ["/bin/sh", "-c"] and any(word.endswith("/output.jsonl") for word in words):
        return "wrapper", spawn
    if "meridian.spawn.supervisor" in words:
        return "supervisor", next(word for word in words if word[:1] == "p" and word[1:].isdecimal())
    if {str(user.bin / "claude"), str(user.bin / "harness-text")} & set(words):
        return "harness", spawn
    part = next((PARTS[word] for word in words if word in PARTS), None)
    return part and (part, spawn if part in ("conductor", "review") else None)


def kill_some(world, rng):
    """One process of a random part, or now and then all of them."""
    by_part = defaultdict(list)
    for process in world.user.processes():
        with suppress(psutil.Error):
            if found := role(process, world.user):
                by_part[found[0]].append((process, *found))
    everyone = [each for part in by_part.values() for each in part]
    victims = everyone if rng.random() < 0.03 or not everyone else [rng.choice(by_part[rng.choice(sorted(by_part))])]
    for process, part, spawn in victims:
        # This comes first, so that nobody can see the effect of a kill that is not yet known.
        world.note("killed", part=part, spawn=spawn)
        world.counts[f"kills of a {part}"] += 1
        with suppress(psutil.Error):
            process.kill()
