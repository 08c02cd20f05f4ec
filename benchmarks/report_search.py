"""`report search` from a cold process, and rebuilding its cache: `python benchmarks/report_search.py [PROJECT]`.

It writes histories of 10,000 and 100,000 spawns, which takes some minutes. Given a project that `past.py` has
filled, it only times the searches there.
"""

import shutil
import sys
import time
from pathlib import Path

import measure
import past


def rebuild(user, count):
    past.fill(user.root, count)
    # A file that has only just changed is read again by the next search.
    time.sleep(2)
    cost = measure.cost(user, [measure.MERIDIAN, "report", "search", "report"])
    measure.report(f"rebuild of {count:,}: CPU", cost.cpu, unit="s")
    measure.report(f"rebuild of {count:,}: peak memory", cost.peak_mb, at_most=200, unit="MB")
    return cost.cpu / count


def searches(user):
    words = past.vocabulary()
    long = next(word for word in words[3000:] if len(word) == 9)
    ordinary = {
        "one rare word": [words[20_000]],
        "three words, each in 0.5 to 5% of reports": [f"{words[400]} {words[1500]} {words[4000]}"],
        "three words, in 0.2, 10 and 60%": [f"{words[9000]} {words[170]} {words[20]}"],
        "a question of eight words": [" ".join(["what did we", *(words[n] for n in (60, 300, 900, 2500, 7000))])],
        "a phrase": [f'"{words[30]} {words[50]}"'],
        "a typo": [f"{long[:3]}{long[4]}{long[3]}{long[5:]}"],
        "two words and two filters": [f"{words[400]} {words[1500]}", "--agent", "coder", "--status", "failed"],
    }
    commonest = {f"the {count} commonest words": [" ".join(words[:count])] for count in (1, 3, 5)}
    checking_all = {"a word in no report (checks every file)": ["xylophone"]}
    for target, queries in ((12, ordinary), (25, commonest), (12, checking_all)):
        for name, arguments in queries.items():
            ratio = measure.ratio(user, "report", "search", *arguments, runs=7)
            measure.report(name, ratio, at_most=target, unit="x")


def main():
    with measure.scratch_user() as user:
        if sys.argv[1:]:
            user.root = Path(sys.argv[1])
        else:
            small = rebuild(user, 10_000)
            shutil.rmtree(user.state)
            measure.report("rebuild CPU for each spawn, 100,000 over 10,000", rebuild(user, 100_000) / small, unit="x")
        searches(user)


if __name__ == "__main__":
    main()
