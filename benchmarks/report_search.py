"""`report search` from a cold process, and rebuilding its cache."""

import random
import time

import past
from measure import OURS, cost, ratio, report, scratch_user, size

FEW, MANY = size((10_000, 100_000), (10, 100))


def rebuild(user, count):
    past.fill(user.root, count)
    # A file that has only just changed is read again by the next search.
    time.sleep(size(2, 0))
    return cost(user, [*OURS.command, "report", "search", "report"])


def drawn_queries(user):
    """By kind, the arguments of some searches. Their words are drawn by seed, from rank `first` up to `last`."""
    chance, words = random.Random(2), past.vocabulary()

    def some(count, first, last):
        return " ".join(chance.sample(words[first:last], count))

    def of_any_frequency(count):
        return " ".join(words[int(len(words) ** chance.random()) - 1] for _ in range(count))

    def phrases(count, length, last):
        return " ".join(f'"{some(length, 0, last)}"' for _ in range(count))

    def typos(count):
        meant = chance.sample([word for word in words[:100] if len(word) >= 7], count)
        return " ".join(word[:3] + word[4] + word[3] + word[5:] for word in meant)

    pasted = (user.state / f"spawns/p{chance.randint(1, FEW)}/report.md").read_text()
    paths = " ".join(f"src/{some(2, 0, 60).replace(' ', '_')}.py" for _ in range(8))
    broad = ["--model", "gpt", "--status", "succeeded", "--since", "2025-01-02"]
    return {
        "2 to 30 words of any frequency": [[of_any_frequency(count)] for count in (2, 5, 12, 30)],
        "1 to 30 of the commonest words": [[some(count, 0, 2 * count)] for count in (1, 3, 5, 30)],
        "8 to 30 words of middling frequency": [[some(8, 30, 110)], [some(30, 100, 900)], [some(30, 900, 1200)]],
        "A pasted sentence, report or list of paths": [[pasted.splitlines()[-1]], [pasted], [paths]],
        "Phrases of the commonest words": [[phrases(*shape)] for shape in ((1, 2, 2), (1, 5, 8), (4, 2, 30))],
        "Typos, and words in no report": [[typos(1)], [typos(8)], ["xylophone misconfiguration café 数据库 ошибка"]],
        "Common words with filters": [
            [some(8, 0, 100), "--work", "work-0"],
            [some(8, 0, 100), "--agent", "nobody"],
            [some(8, 0, 100), *broad],
            [phrases(1, 2, 4), *broad],
        ],
        "Common words with `--limit 100`": [[some(8, 0, 100), "--limit", "100"]],
    }


def searches(user):
    for name, queries in drawn_queries(user).items():
        worst = max(ratio(user, "report", "search", *query, runs=7) for query in size(queries, queries[-1:]))
        report(f"{name}: the dearest, in bare starts", worst, at_most=12)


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
