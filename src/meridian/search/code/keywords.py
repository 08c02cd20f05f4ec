"""Tier 1: rank files by BM25 and a few rules, and each file's chunks by BM25.

Each kind of evidence is scaled so that its best file has 1, and counts in full or by half.
"""

from collections import defaultdict
from typing import NamedTuple

from meridian.search.code import paths
from meridian.search.code.bm25 import Scorer, rarity
from meridian.search.code.index import Chunk, Definition, File, Index
from meridian.search.code.query import Query
from meridian.text import is_under
from meridian.workspace import testfiles

_CANDIDATES = 50
# The weight of a definition or a path that the query names. It exceeds the whole score of a file that only uses it.
_EXACT_MATCH_WEIGHT = 4


class Candidate(NamedTuple):
    """A file that matches a query."""

    file: File
    score: float
    passages: list[tuple[Chunk, float]]
    """Its matching chunks, best first, each with its share of the best one's score."""
    coverage: float = 0
    """How much of the query, by weight, the file holds."""


def rank(
    index: Index, query: Query, under: str, wanted: int, other_evidence: dict[str, float] | None = None
) -> list[Candidate]:
    """The files under a path that match best, best first: at least `wanted`, if there are that many.

    `other_evidence` has a score for some files, and counts as one more kind.
    """
    scorer = Scorer(index, query.keywords + query.compounds)
    definitions = _definitions(index, query)
    definition_scores = {path: max(found.values()) for path, found in definitions.items()}
    evidence = _weighted_sum(
        under,
        (1, _scaled(scorer.bodies())),
        (0.5, _scaled(scorer.names())),
        (0.5, _scaled(scorer.phrases(query.phrases))),
        (0.5, _scaled(_file_name_scores(index, query, scorer))),
        (0.5, _scaled(_path_word_scores(index, scorer))),
        (1, _scaled(other_evidence or {})),
        (_EXACT_MATCH_WEIGHT if query.is_symbol else 0.5, definition_scores),
        (_EXACT_MATCH_WEIGHT, _mentioned_paths(index, query)),
    )
    most = max(_CANDIDATES, wanted)
    path_weights = _path_weights(evidence, query, most)
    best = sorted(path_weights, key=lambda path: (-evidence[path] * path_weights[path], path))[:most]
    chunks = {path: scorer.chunks(index.files[path]) for path in best}
    best_chunk = _scaled({path: max(scores.values()) for path, scores in chunks.items()})
    return ordered(
        [
            Candidate(
                index.files[path],
                (evidence[path] + best_chunk[path]) * path_weights[path],
                _passages(chunks[path], definitions.get(path, {}), query),
                _coverage(index.files[path], query, scorer),
            )
            for path in best
        ]
    )


def unmatched(index: Index, file: File, line: int = 1) -> Candidate:
    """A candidate for a file that no keyword matched, with the chunk at that line as its passage."""
    chunks = index.chunks(file)
    chunk = next((each for each in chunks if each.end_line >= line), chunks[-1])
    return Candidate(file, score=0, passages=[(chunk, 1)])


def ordered(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (-each.score, each.file.path))


def path_weight(path: str, query: Query) -> float:
    """A factor for a file's score. Tests, examples and documents count half, unless the query asks for tests."""
    is_wanted = query.wants_tests and testfiles.is_in_suite(path)
    return 0.5 if paths.is_secondary(path) and not is_wanted else 1


def _path_weights(evidence: dict[str, float], query: Query, most: int) -> dict[str, float]:
    """The weight of each file that can be among the best `most`. None can once that many before it count in full."""
    weights: dict[str, float] = {}
    in_full = 0
    for path in sorted(evidence, key=lambda path: (-evidence[path], path)):
        weights[path] = path_weight(path, query)
        in_full += weights[path] == 1
        if in_full == most:
            break
    return weights


def _weighted_sum(under: str, *weighted: tuple[float, dict[str, float]]) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for weight, scores in weighted:
        for path, score in scores.items():
            total[path] += weight * score
    return {path: score for path, score in total.items() if is_under(path, under)}


def _scaled(scores: dict[str, float]) -> dict[str, float]:
    """The scores, scaled so that the best is 1."""
    top = max(scores.values(), default=0) or 1
    return {path: score / top for path, score in scores.items()}


def _file_name_scores(index: Index, query: Query, scorer: Scorer) -> dict[str, float]:
    """The weight of the query's words in a file's name, times the share of the name that they make up."""
    names: dict[str, list[File]] = defaultdict(list)
    for file in index.files.values():
        names[file.name_terms].append(file)
    starts = {stem[:3] for stem in scorer.terms}
    scores: dict[str, float] = {}
    for name, files in names.items():
        if not starts.isdisjoint([term[:3] for term in name.split()]) and (score := _name_score(name, query, scorer)):
            for file in files:
                # A folder tells apart files of the same name.
                folders = set(file.folder_terms.split()) - set(name.split())
                in_folders = sum(scorer.terms[stem].weight for stem in query.keywords if stem in folders)
                scores[file.path] = score + min(score, in_folders) / 2
    return scores


def _path_word_scores(index: Index, scorer: Scorer) -> dict[str, float]:
    """The query's words anywhere in a file's path, each weighted by how few paths have it."""
    holders: dict[str, list[str]] = defaultdict(list)
    stems = set(scorer.terms)
    for file in index.files.values():
        for stem in stems.intersection(f"{file.folder_terms} {file.name_terms}".split()):
            holders[stem].append(file.path)
    scores: dict[str, float] = defaultdict(float)
    for _, found in sorted(holders.items()):
        weight = rarity(len(found), len(index.files))
        for path in found:
            scores[path] += weight
    return scores


def _name_score(name: str, query: Query, scorer: Scorer) -> float:
    *parts, whole = name.split()
    parts = parts or [whole]
    weight = sum(scorer.terms[stem].weight * max(_likeness(stem, part) for part in parts) for stem in query.keywords)
    if whole in query.compounds:
        return max(weight, scorer.terms[whole].weight)
    return weight * sum(max(_likeness(stem, part) for stem in query.keywords) for part in parts) / len(parts)


def _likeness(one: str, other: str) -> float:
    """1 for equal stems, and less if one starts the other: file names are often cut short, as in `auth`."""
    if one == other:
        return 1
    return 0.7 if min(len(one), len(other)) >= 3 and (one.startswith(other) or other.startswith(one)) else 0


def _mentioned_paths(index: Index, query: Query) -> dict[str, float]:
    endings = tuple(f"/{path}" for path in query.paths)
    found = [path for path in index.files if f"/{path}".endswith(endings)] if endings else []
    return dict.fromkeys(found, 1 / max(1, len(found)))


def _definitions(index: Index, query: Query) -> dict[str, dict[Definition, float]]:
    """By file, the definitions of the query's identifiers, each with how likely it is to be the one meant."""
    found: dict[str, dict[Definition, float]] = defaultdict(dict)
    for name in query.identifiers:
        definitions = [each for each in index.named(name) if each.kind != "impl"]
        defining_files = 1 if query.is_symbol else max(1, len({each.path for each in definitions}))
        for each in definitions:
            if query.owner:
                has_other_owner = query.owner not in (each.parent, paths.subject(each.path))
            else:
                has_other_owner = each.kind == "method"
            # Each reason for doubt halves the likelihood.
            doubts = (each.name != name, each.kind == "declaration", has_other_owner)
            found[each.path][each] = 0.5 ** sum(doubts) / defining_files**0.5
    return found


def _passages(
    scores: dict[Chunk, float], definitions: dict[Definition, float], query: Query
) -> list[tuple[Chunk, float]]:
    """A file's matching chunks, best first. One that holds a definition which the query names gets a bonus."""
    top = max(scores.values())
    if not top:  # No word of its text matched.
        return [(next(iter(scores)), 1)]
    raised = dict(scores)
    for definition, strength in definitions.items():
        for chunk in (each for each in scores if each.start_line <= definition.start_line <= each.end_line):
            bonus = top * strength * (_EXACT_MATCH_WEIGHT if query.is_symbol else 0.5)
            raised[chunk] = max(raised[chunk], scores[chunk] + bonus)
    ranked = sorted(raised.items(), key=lambda pair: -pair[1])
    return [(chunk, score / ranked[0][1]) for chunk, score in ranked if score]


def _coverage(file: File, query: Query, scorer: Scorer) -> float:
    asked = [scorer.terms[stem] for stem in query.keywords]
    return sum(term.weight for term in asked if file.content in term.in_contents) / sum(term.weight for term in asked)
