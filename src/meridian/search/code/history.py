"""Rank files for a task: by keywords, and by what earlier commits changed."""

import math
from collections import defaultdict

from meridian.search.code import keywords
from meridian.search.code.commits import Commit
from meridian.search.code.index import Index
from meridian.search.code.keywords import Candidate
from meridian.search.code.query import Query
from meridian.text import is_under

_SEEDS = 10
# These are added to a file's count of changes, so that one commit does not make a rule.
_PRECEDENT_DOUBT = 3
_COMPANION_DOUBT = 1


def rank(index: Index, query: Query, commits: list[Commit], under: str, wanted: int) -> list[Candidate]:
    """The files that a task is likely to change, best first."""
    changes: dict[str, float] = defaultdict(float)
    for commit in commits:
        for path in commit.files:
            if path in index.files:
                changes[path] += commit.weight
    ranked = keywords.rank(index, query, under, wanted, _precedents(commits, changes))
    companions = _companions(commits, changes, ranked[:_SEEDS])
    found = {each.file.path: each for each in ranked}
    for path in sorted(companions, key=lambda path: -companions[path])[:wanted]:
        if path not in found and is_under(path, under):
            found[path] = keywords.unmatched(index, index.files[path])
    for path in found.keys() & companions.keys():
        gain = companions[path] * keywords.path_weight(path, query)
        found[path] = found[path]._replace(score=found[path].score + gain)
    return keywords.ordered(list(found.values()))


def _precedents(commits: list[Commit], changes: dict[str, float]) -> dict[str, float]:
    """A score for each file that was changed by commits whose messages resemble the task."""
    votes: dict[str, float] = defaultdict(float)
    for commit in commits:
        for path in commit.files:
            if commit.likeness and path in changes:
                # Cubed, one close message outweighs many that share only a common word.
                votes[path] += commit.weight * commit.likeness**3
    # A file that changes often collects votes by chance.
    return {path: math.sqrt(vote / math.sqrt(changes[path] + _PRECEDENT_DOUBT)) for path, vote in votes.items()}


def _companions(commits: list[Commit], changes: dict[str, float], seeds: list[Candidate]) -> dict[str, float]:
    """A score from 0 to 1 for each file that changed together with the best files so far."""
    odds = {each.file.path: math.exp(2 * each.score) for each in seeds}
    total = sum(odds.values())
    shares = {path: odds[path] / total / (changes[path] + _COMPANION_DOUBT) for path in odds if path in changes}
    chances: dict[str, float] = defaultdict(float)
    for commit in commits:
        for seed in filter(shares.__contains__, commit.files):
            for path in commit.files:
                if path != seed and path in changes:
                    chances[path] += shares[seed] * commit.weight
    return {path: math.sqrt(chance) for path, chance in chances.items()}
