"""Choose the subject of a spawn's commit: the agent's own line for it, else a sentence of its report."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence

from meridian import secrets
from meridian.text import one_line
from meridian.workspace import changes, commits, testfiles
from meridian.workspace.git import Repository

UNKNOWN = "Update files"
LONGEST = 72

_OFFERED = r"(?im)^[\s>*_`#-]*commit(?: subject| message)?[*_`]*:[*_`]*[ \t]*(.+)$"
_CONVENTIONAL = r"(?i)(?:feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(?:\([^)]*\))?!?: "
_FILLER = r"(?i)^(?:(?:all )?done|ok(?:ay)?|sure|perfect|great|summary|report|changes|result)\b\s*(?:[.:!,—-]+\s*|$)"
_SAYS_NOTHING = r"(?i)(?:all|the) (?:\d+ )?(?:tests?|checks?)\b.* pass|here(?:'s| is| are)\b|(?:the )?task (?:is )?comp"
_SPEAKER = r"(?i)^(?:I|we)(?:'ve| have)? (?:now |just |successfully )?"
_VERBS = (
    *("add", "adjust", "bump", "change", "clean", "convert", "correct", "create", "delete", "document", "extend"),
    *("extract", "fix", "handle", "implement", "improve", "introduce", "mend", "move", "refactor", "remove"),
    *("rename", "repair", "replace", "resolve", "support", "update", "upgrade"),
)
_IMPERATIVE = {verb.removesuffix("e") + "ed": verb for verb in _VERBS} | {
    "dropped": "drop",
    "made": "make",
    "modified": "modify",
    "rewrote": "rewrite",
    "simplified": "simplify",
    "wrote": "write",
}


def offered_in(report: str) -> str:
    """The subject on a report's line `Commit: SUBJECT`; empty if it has none."""
    for offered in re.findall(_OFFERED, secrets.mask(report)):
        subject = one_line(offered, 300).strip("*\"' ")
        if subject.count("`") % 2 or re.fullmatch("`[^`]*`", subject):
            subject = subject.strip("`")
        if subject and not subject.startswith("SUBJECT"):
            return subject
    return ""


def without_offer(report: str) -> str:
    """A report without its line `Commit: SUBJECT`."""
    return re.sub(_OFFERED, "", report).strip()


def from_report(report: str, prompt: str) -> str:
    """What the agent says that it changed; empty if it does not say. A line that repeats the prompt does not count."""
    if subject := offered_in(report):
        return subject
    told = " ".join(prompt.split())
    for sentence in _sentences(secrets.mask(report)):
        if " " in sentence and sentence not in told and not re.match(_SAYS_NOTHING, sentence):
            verb, _, rest = re.sub(_SPEAKER, "", sentence).partition(" ")
            return f"{_IMPERATIVE.get(verb.lower(), verb)} {rest}".replace("`", "").replace("**", "").strip()
    return ""


def in_style(repository: Repository, subject: str, parent: str | None, tree: str) -> str:
    """A subject for committing `tree` on `parent`, written as the repository's recent ones are.

    With no `subject`, or one that `parent` has already, it names the changed files.
    """
    recent = commits.read(repository, "--no-merges", "-30", parent) if parent else []
    changed = changes.entries(repository, repository.tree_of(parent), tree)
    user_subjects = [each.subject for each in recent if not each.trailer(commits.SPAWN)]
    styled = _styled(subject, user_subjects, changed) if subject else ""
    if not styled or (recent and styled == recent[0].subject):
        return _styled(_naming(changed), user_subjects, changed)
    return styled


def within_limit(message: str) -> str:
    """A message whose first line is too long gets a shorter one, and keeps the whole line in its body."""
    first = message.strip().partition("\n")[0]
    return message if len(first) <= LONGEST else f"{shortened(first)}\n\n{message.strip()}\n"


def shortened(subject: str) -> str:
    """Cut at the end of a clause if one is near the limit, else at a word."""
    if len(subject) <= LONGEST:
        return subject
    clause = re.match(rf"(.{{30,{LONGEST}}})(?:[,;] | \(| (?:and|so|which|because|by|—|-) )", subject)
    return clause[1].rstrip(",;") if clause else textwrap.wrap(subject, LONGEST)[0].rstrip(",;:")


def _sentences(report: str) -> Iterator[str]:
    """The sentences of the report's first lines, without headings, quotations, tables and code."""
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", report)
    for line in prose.splitlines()[:40]:
        if not line.lstrip().startswith(("#", ">", "|", "{", "[")):
            text = re.sub(r"^(?:[-*] |\d+\. )", "", one_line(line, 600))
            for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])", re.sub(_FILLER, "", text)):
                if not sentence.endswith(":"):
                    yield sentence.rstrip(".!")


def _styled(subject: str, user_subjects: Sequence[str], changed: Sequence[changes.Entry]) -> str:
    """A subject with the prefix and the case that most of the user's own subjects have."""
    given = re.match(_CONVENTIONAL, subject)
    prefix = given[0] if given else ""
    text = subject.removeprefix(prefix).rstrip(". ")
    conventional = [each for each in user_subjects if re.match(_CONVENTIONAL, each)]
    if len(conventional) * 2 > len(user_subjects):
        prefix = prefix or f"{_kind(text, changed)}: "
    elif user_subjects:
        prefix = ""
    starts = [re.sub(r"^\S+: ", "", each)[:1] for each in user_subjects]
    is_lower = sum(each.islower() for each in starts) * 2 > len(starts) if starts else bool(prefix)
    # A first word such as `parse_args`, `README` or `net/http:` is a name, and keeps its case.
    if re.match(r"[A-Za-z][a-z]* ", text):
        text = (text[0].lower() if is_lower else text[0].upper()) + text[1:]
    return shortened(prefix + text)


def _kind(text: str, changed: Sequence[changes.Entry]) -> str:
    """The type of a conventional commit."""
    if changed and all(each.new.endswith((".md", ".rst")) for each in changed):
        return "docs"
    if changed and all(testfiles.is_test(each.new) for each in changed):
        return "test"
    if re.match(r"(?i)(?:add|create|implement|introduce|support|extend)\b", text):
        return "feat"
    if re.match(r"(?i)(?:refactor|rename|move|extract|simplify|clean)\b", text):
        return "refactor"
    return "fix" if re.search(r"(?i)\b(?:fix|correct|mend|repair|handle|resolve|bug|no longer)", text) else "chore"


def _naming(changed: Sequence[changes.Entry]) -> str:
    if not changed:
        return UNKNOWN
    statuses = {each.status for each in changed}
    if statuses == {"A"}:
        verb = "Add"
    elif statuses == {"D"}:
        verb = "Remove"
    else:
        verb = "Update"
    names = [one_line(os.path.basename(each.new), 40) for each in changed]
    listed = f"{verb} {', '.join(dict.fromkeys(names))}"
    return listed if len(listed) <= 60 else f"{verb} {names[0]} and {len(names) - 1} more"
