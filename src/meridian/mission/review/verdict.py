"""Find and validate the verdict in a reviewer's report."""

import json
import re
from collections.abc import Iterator, Sequence

from meridian.mission.review.scoring import Finding
from meridian.shapes import Json, as_list, as_object
from meridian.text import cut_middle

MAY_NOT_APPLY = ("real_tests", "way_of_working")
"""Only these can the reviewer leave out of the score."""


class Invalid(ValueError):
    """Says what is wrong, in words for the reviewer."""


def read(report: str, names: Sequence[str], material: str) -> dict[str, Finding]:
    """The finding for each of `names`. An object that is quoted, or that occurs in `material`, is no verdict.

    Should a report hold several verdicts, a criterion passes only if none of them fails it.
    """
    own_words, shown = re.sub(r"(?m)^\s*>.*$", "", report[-200_000:]), _letters(material)
    verdicts: list[dict[str, Finding]] = []
    problem = Invalid('it holds no JSON object of its own with the key "goal_met"')
    for text, candidate in _objects(own_words):
        try:
            if _letters(text) not in shown:
                verdicts.append({name: _finding(name, candidate.get(name)) for name in names})
        except Invalid as error:
            problem = error
    if not verdicts:
        raise problem
    return {name: next((v[name] for v in verdicts if v[name].passed is False), verdicts[-1][name]) for name in names}


def _objects(report: str) -> Iterator[tuple[str, Json]]:
    """Each object that has the key `goal_met`, with its text, whatever prose or fence is around it."""
    decoder = json.JSONDecoder(strict=False)
    for opening in re.finditer(r'\{\s*"', report):
        try:
            value, end = decoder.raw_decode(report, opening.start())
        except (ValueError, RecursionError):
            continue
        if "goal_met" in value:
            yield report[opening.start() : end], value


def _finding(name: str, value: object) -> Finding:
    entry = as_object(value)
    if "passed" not in entry:
        raise Invalid(f'"{name}" must be an object with "evidence" and "passed"')
    passed, given = entry["passed"], entry.get("evidence")
    if not (isinstance(passed, bool) or (passed is None and name in MAY_NOT_APPLY)):
        raise Invalid(f'"passed" of "{name}" must be true or false')
    evidence = "; ".join(each for each in as_list(given) or [given] if isinstance(each, str)).strip()
    if not _letters(evidence):
        raise Invalid(f'"{name}" has no evidence')
    return Finding(passed, cut_middle(evidence, 1500))


def _letters(text: str) -> str:
    """What is left of a text however it was indented, escaped or marked as a diff."""
    return re.sub(r"\\+[nt]|[\W_]", "", text)
