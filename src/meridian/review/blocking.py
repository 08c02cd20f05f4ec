"""Find what a reviewer calls blocking. One such finding fails a review, whatever the score.

The reviewer is asked for a list under the key `blocking`, but models also mark a criterion, or say it in prose.
"""

import re
from collections.abc import Iterator, Mapping

from meridian.review.scoring import Finding
from meridian.shapes import Json, as_list, as_object, as_text
from meridian.text import cut_middle

_LISTS = ("blocking", "blockers", "blocking_findings", "blocking_issues")
_MARKS = ("blocking", "blocks", "blocker")
_RANKS = ("severity", "level", "priority")
_WORD = r"(?:blocking|blockers?)"
_NOTHING = r"(?i)\W*(?:(?:none|nothing)(?: found)?|no(?: \w+){0,3}|n/a|false|null|0)?\W*"
# A line such as "Blocking: ...", "1. **[Blocker]** ..." or "- Blocking issue (a.py:3): ...".
_LABELLED = (
    rf"(?im)^[ \t#*_\d.)(\[-]*{_WORD}(?: (?:finding|issue)s?)?[*_]*(?: \([^)\n]*\))?(?:[:\])]| [-\u2013\u2014] )(.*)$"
)
_SAYS_BLOCKING = rf"(?i)^\W*{_WORD}\s*(?:[:\])*]|[-\u2013\u2014] )|[(\[]{_WORD}[)\]]"
_DENIAL = r"(?i)\b(?:no|not|non|none|nothing|never|neither|without)\b|n't\b"


def in_verdict(verdict: Json, findings: Mapping[str, Finding]) -> Iterator[str]:
    """The blocking findings in a verdict's object. `findings` are its criteria, as they were read."""
    for name, finding in findings.items():
        if _is_marked(as_object(verdict[name])) or _says_it_blocks(name, finding):
            yield f"{name}: {finding.evidence}"
    yield from in_lists({key: value for key, value in verdict.items() if key not in findings})


def in_lists(verdict: Json) -> Iterator[str]:
    """The entries of an object's list `blocking`, and those of its other lists that are marked as blocking."""
    for key, value in verdict.items():
        listed = as_list(value)
        for entry in listed or [value]:
            is_labelled = listed and re.search(_SAYS_BLOCKING, as_text(entry))
            if key in _LISTS or is_labelled or _is_marked(as_object(entry)):
                text = "the reviewer blocks the change" if entry is True else _words(entry)
                if not re.fullmatch(_NOTHING, text):
                    yield cut_middle(text, 1500)


def in_prose(prose: str) -> Iterator[str]:
    """The lines that begin with the label "Blocking". If the label stands alone, the list item under it is meant."""
    for line in re.finditer(_LABELLED, prose):
        text = line[1].strip(" \t\r*_:")
        if not text and (item := re.match(r"\s*(?:[-*]|\d+[.)]) (.*)", prose[line.end() :])):
            text = item[1].strip()
        if not re.fullmatch(_NOTHING, re.split(r"[.;,] ", text)[0]):
            yield cut_middle(text, 1500)


def _is_marked(entry: Json) -> bool:
    said = {key.lower(): str(value).lower() for key, value in entry.items()}
    return any(said.get(key) in ("true", "yes") for key in _MARKS) or any(
        re.fullmatch(_WORD, said.get(key, "")) for key in _RANKS
    )


def _says_it_blocks(name: str, finding: Finding) -> bool:
    """Whether a criterion's evidence calls it blocking. A test that the reviewer found weakened always is."""
    if finding.passed is not False:
        return any(in_prose(finding.evidence))
    words = rf"(?i)\b(?:{_WORD}|weaken\w*)\b" if name == "real_tests" else rf"(?i)\b{_WORD}\b"
    for clause in re.split(r"[.;,:] ", finding.evidence):
        if (word := re.search(words, clause)) and not re.search(_DENIAL, clause[: word.start()]):
            return True
    return False


def _words(entry: object) -> str:
    """A finding as text, be it a string or an object with keys such as `path` and `detail`."""
    if isinstance(entry, str):
        return entry.strip()
    parts = (value for key, value in as_object(entry).items() if key.lower() not in (*_MARKS, *_RANKS))
    return ": ".join(str(part) for part in parts if type(part) in (str, int))
