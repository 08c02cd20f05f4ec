"""Find and validate the verdict in a reviewer's report."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meridian.llm import replies
from meridian.review import blocking
from meridian.review.scoring import Finding
from meridian.shapes import Json, as_list, as_object, as_objects, as_text
from meridian.text import cut_middle

MAY_NOT_APPLY = ("real_tests", "way_of_working")
"""Only these can the reviewer leave out of the score."""
_OUTCOME_KEYS = ("passed", "pass", "met", "result", "verdict", "status")
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "yes", "pass", "passed"), True),
    **dict.fromkeys(("false", "no", "fail", "failed"), False),
    **dict.fromkeys(("null", "n/a", "not applicable"), None),
}


class Invalid(ValueError):
    """Says what is wrong, in words for the reviewer."""


class Verdict(NamedTuple):
    criteria: dict[str, Finding]
    blocking: Sequence[str] = ()


def read(report: str, names: Sequence[str], material: str) -> Verdict:
    """The verdict on each of `names`. An object that is quoted, or that occurs in `material`, is no verdict.

    Should a report hold several verdicts, a criterion passes only if none of them fails it. The last must be valid, or
    a draft could stand for it.
    """
    own_words, shown = re.sub(r"(?m)^[ \t]*>.*$", "", report[-200_000:]), _letters(material)
    verdicts: list[dict[str, Finding]] = []
    blockers: list[str] = []
    problem, rest = Invalid('it holds no JSON object of its own with the key "goal_met"'), own_words
    for text, candidate in _objects(own_words):
        rest = own_words.rpartition(text)[2]
        try:
            if _letters(text) not in shown:
                verdicts.append({name: _finding(name, candidate.get(name)) for name in names})
                blockers += blocking.in_verdict(candidate, verdicts[-1])
                problem = None
        except Invalid as error:
            problem = error
    if re.search(r'"goal_met"\s*:\s*\{', rest):
        raise Invalid("its last object is not valid JSON")
    if problem:
        raise problem
    criteria = {
        name: next((v[name] for v in verdicts if v[name].passed is False), verdicts[-1][name]) for name in names
    }
    return Verdict(criteria, list(dict.fromkeys(blockers or _blocking_elsewhere(own_words, shown))))


def _blocking_elsewhere(report: str, shown: str) -> Iterator[str]:
    """The blocking findings outside the verdict: in an object around or beside it, or in prose."""
    prose = report
    for text, value in replies.values(report):
        if text in prose:  # Otherwise it is part of an object that has been read.
            prose = prose.replace(text, "")
            if _letters(text) not in shown:
                yield from blocking.in_lists(_plain_keys(value) or {"findings": value})
    yield from blocking.in_prose(prose)


def _objects(report: str) -> Iterator[tuple[str, Json]]:
    """Each object that has the key `goal_met`, or list that has an entry of that name, with its text."""
    for text, value in replies.values(report):
        listed = {as_text(each.get("name") or each.get("criterion")): each for each in as_objects(value)}
        if "goal_met" in (criteria := _plain_keys(listed or value)):
            yield text, criteria


def _plain_keys(value: object) -> Json:
    return {re.sub(r"[ -]", "_", key.lower()): each for key, each in as_object(value).items()}


def _finding(name: str, value: object) -> Finding:
    entry = _plain_keys(value)
    outcomes = [entry[key] for key in _OUTCOME_KEYS if key in entry]
    if not outcomes:
        raise Invalid(f'"{name}" must be an object with "evidence" and "passed"')
    said = [_WORDS.get(each.strip().lower(), "") if isinstance(each, str) else each for each in outcomes]
    passed = False if any(each is False for each in said) else said[0]
    if not (isinstance(passed, bool) or (passed is None and name in MAY_NOT_APPLY)):
        raise Invalid(f'"passed" of "{name}" must be true or false')
    given = entry.get("evidence") or entry.get("reason")
    evidence = "; ".join(each for each in as_list(given) or [given] if isinstance(each, str)).strip()
    if not _letters(evidence):
        raise Invalid(f'"{name}" has no evidence')
    return Finding(passed, cut_middle(evidence, 1500))


def _letters(text: str) -> str:
    """What is left of a text however it was indented, escaped or marked as a diff."""
    return re.sub(r"\\+[nt]|[\W_]", "", text)
