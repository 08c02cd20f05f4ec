"""`report search` from a cold process, and rebuilding its cache."""

import time

import past
from measure import OURS, cost, ratio, report, scratch_user, size

FEW, MANY = size((10_000, 100_000), (10, 100))


def rebuild(user, count):
    past.fill(user.root, count)
    # A file that has only just changed is read again by the next search.
    time.sleep(size(2, 0))
    return cost(user, [*OURS.command, "report", "search", "report"])


def searches(user):
    words = past.vocabulary()
    long = next(word for word in words[3000:] if len(word) == 9)
    ordinary = [
        [words[20_000]],
        [f"{words[400]} {words[1500]} {words[4000]}"],
        [f"{words[9000]} {words[170]} {words[20]}"],
        [" ".join(["what did we", *(words[n] for n in (60, 300, 900, 2500, 7000))])],
        [f'"{words[30]} {words[50]}"'],
        [f"{long[:3]}{long[4]}{long[3]}{long[5:]}"],
        [f"{words[400]} {words[1500]}", "--agent", "coder", "--status", "failed"],
    ]
    commonest = [[" ".join(words[:count])] for count in (1, 3, 5)]
    kinds = {
        f"The dearest of {len(ordinary)} ordinary queries": (ordinary, 12),
        "The dearest of the 1, 3 and 5 commonest words": (commonest, 12),
        "Eight words that are each in a sixth to a half of the reports": ([[" ".join(words[30:101:10])]], 12),
        "A word that is in no report": ([["xylophone"]], 12),
    }
    for name, (queries, target) in kinds.items():
        worst = max(ratio(user, "report", "search", *query, runs=7) for query in size(queries, queries[-1:]))
        report(f"{name}, in bare starts", worst, at_most=target)


def main():
    with scratch_user() as user:
        small = rebuild(user, FEW)
    with scratch_user() as user:
        large = rebuild(user, MANY)
        searches(user)
    report(f"Rebuilding the indexes of {MANY:,} spawns: CPU", large.cpu, unit="s")
    report(
        f"The same for each spawn, over that at {FEW:,}", large.cpu / MANY / (small.cpu / FEW), at_most=1.1, unit="x"
    )
    report("Its peak memory", large.peak_mb, at_most=200, unit="MB")
