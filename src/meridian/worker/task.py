"""What rules alone can tell about a task: its class, its files and its parts."""

import re
from typing import Literal, NamedTuple

from meridian.text import quote

Kind = Literal["test_gen", "docstring_pass", "refactor", "bug_fix", "feature", "other"]

# In `Write f from its docstring`, the docstring says what to do and is not what is to be written.
_AS_TOLD_BY = r"(what|as|per|from|according|using|follow(s|ing)?|match(es|ing)?|satisfy)\b"
_KIND_PATTERNS: dict[Kind, str] = {
    "test_gen": r"\b(write|add|create|generate)( [\w-]+){0,3} tests?\b",
    "docstring_pass": rf"\b(write|add|update)( (?!{_AS_TOLD_BY})[\w-]+){{0,3}} (docstrings?|comments?|documentation)\b",
    "refactor": r"\b(refactor|rename|extract|inline|simplify|move|replace)\b",
    "bug_fix": r"\b(fix|repair|correct|debug)\b|\bmake\b.{1,60}\bpass\b",
    "feature": r"\b(add|create|generate|(re)?write|implement|change|update|remove|delete|edit|make)\b",
}
# These decide only where no order above is given: they also occur in passing.
_WEAKER_PATTERNS: dict[Kind, str] = {
    "bug_fix": r"\b(bug(gy)?|mistake|fault|wrong|incorrect(ly)?|broken|crashes|fails|off by one)\b|^Traceback ",
    "feature": r"(^|[.,;:] |\b(please|and) )(complete|finish|fill in|define|modify|extend|convert|solve)\b",
}
_ONLY_LOOKS = r"\s*(please )?(look|read|find|show|check|run|inspect|investigate|analy[sz]e|report|search|see|audit)\b"
_VERB = (
    r"(?:add|build|change|convert|create|delete|document|extract|fix|implement|make|migrate|move|refactor|remove"
    r"|rename|replace|rewrite|run|split|update|write)\b"
)
_SMALL_TALK = r"(say|reply|hello|hi|thanks|thank you)\b"
_ASKS_TO_BE_TOLD = rf"({_SMALL_TALK}|(explain|describe|summari[sz]e|review|list|tell me)\b)"
_QUESTION = rf"\s*((what|why|how|where|which|who|when|is|are|does|did)\b|{_ASKS_TO_BE_TOLD})"
_FILE = r"(?<![\w/.@-])(?:\.?/)?(?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z][A-Za-z0-9]{0,4}(?![\w(/]|\.\w)"
_LIST_ITEM = r"^(?:\d+[.)]|[-*]) +(.+(?:\n[ \t]+\S.*)*)"
_LONGEST_READ = 20_000


class Task(NamedTuple):
    """A prompt, as the rules in this module understand it."""

    text: str
    """The user's own words, without the material that was quoted to go with them."""
    kind: Kind
    files: list[str]
    """Words that look like paths. They may not exist."""
    parts: list[str]
    """The separate things that it asks for, in order; empty if it is one thing."""
    old_name: str = ""
    """If it renames something, and `files` are known to be those that hold this name."""

    @property
    def is_documentation_only(self) -> bool:
        """Whether it asks for docstrings or comments, and for nothing else."""
        if self.kind != "docstring_pass":
            return False
        return not re.search(rf"(\band|\balso|[.,;]) +{_VERB}(?!.{{0,30}}docstring)", self.text, re.I)

    @property
    def is_question_only(self) -> bool:
        """Whether it wants an answer, and asks for no work besides."""
        if not re.match(_QUESTION, self.text, re.I):
            return False
        if "?" not in self.text and not re.match(_ASKS_TO_BE_TOLD, self.text, re.I):
            return False
        return not re.search(rf"(\b(and|then|also|please|you)|[.,;:?\n]) *{_VERB}", self.text, re.I)

    @property
    def also_asks_for_tests(self) -> bool:
        """Whether it orders a change, and tests of that."""
        orders = re.findall(
            rf"(\b(?:not|no|never|don't) )?(?:{_KIND_PATTERNS['test_gen']}|\bwith tests\b)", self.text, re.I
        )
        return self.kind in ("feature", "bug_fix") and any(not negation for negation, *_ in orders)

    @property
    def asks_for_a_run(self) -> bool:
        return bool(re.search(r"(^|\b(and|then|also|please)|[.,;:]) *run\b", self.text, re.I | re.M))

    @property
    def is_small_talk(self) -> bool:
        return (
            self.is_question_only and not self.files and bool(re.fullmatch(rf"{_SMALL_TALK}.{{0,40}}", self.text, re.I))
        )

    def narrowed_to(self, part: str) -> str:
        """The prompt for one part: that part, after whatever the task says around its list of parts."""
        around = re.sub(_LIST_ITEM, "", self.text, flags=re.M)
        prompt = f"{around.strip()}\n{part}".strip() if around != self.text else part
        # A model's plan often names the file in its first step only.
        return f"{prompt}\nThe file is {self.files[0]}." if len(self.files) == 1 and not read(prompt).files else prompt


def quoted_around(own_words: str, message: str) -> str:
    """The message with every line quoted that the user did not write, so that `read` ignores those lines.

    A message that does not hold the user's `own_words` is about something else, and stays as it is.
    """
    own = set(own_words.splitlines()) - {""}
    lines = message.splitlines()
    if not own or not own.issubset(lines):
        return message
    return "\n".join(line if line in own or _is_quoted(line) else quote(line) for line in lines)


def read(prompt: str) -> Task:
    """Classify a prompt, and find the files and the parts that it names. Quoted lines do not count."""
    text = "\n".join(line for line in prompt.splitlines() if not _is_quoted(line)).strip()[:_LONGEST_READ]
    files = [name.removeprefix("./") for name in re.findall(_FILE, text) if name.lower() not in ("e.g", "i.e")]
    return Task(text, _kind(text), list(dict.fromkeys(files)), _parts(text))


def goal(latest: str, whole: str) -> str:
    """The text to work on, given this turn's message and the whole task so far.

    A message such as "Go on" or "Fix it" relies on what was said first. One that stands on its own replaces that.
    """
    task = read(latest)
    if task.is_question_only or (task.kind != "other" and task.files):
        return latest
    if read(whole).kind != "other":
        return whole
    return f"{latest}\n\n{whole.removesuffix(latest)}".strip()


def words(text: str) -> set[str]:
    """The distinct lower-case runs of three letters or more, for a rough comparison of two texts."""
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def _is_quoted(line: str) -> bool:
    return line.startswith(">") and not line.startswith(">>> ")  # That is Python's prompt.


def _kind(text: str) -> Kind:
    """The kind of work that is asked for. If two are, as in `Fix the bug, and add a test`, the first counts."""
    if re.match(_QUESTION, text, re.I):
        return "other"
    kind = _first_kind(_KIND_PATTERNS, text)
    if kind == "other" and "?" not in text and not re.match(_ONLY_LOOKS, text, re.I):
        return _first_kind(_WEAKER_PATTERNS, text)
    return kind


def _first_kind(patterns: dict[Kind, str], text: str) -> Kind:
    positions: dict[Kind, int] = {}
    for kind, pattern in patterns.items():
        if match := re.search(pattern, text, re.I | re.M):
            positions[kind] = match.start()
    if not positions:
        return "other"
    return min(positions, key=lambda kind: positions[kind])


def _parts(text: str) -> list[str]:
    """The items of a list of orders, or orders joined by "then"."""
    items = re.findall(_LIST_ITEM, text, re.M)
    if not items and "\n" not in text:
        items = re.split(rf"[.,;] +(?:and )?(?:then|after that|next|finally),? +(?={_VERB})", text, flags=re.I)
    orders = [" ".join(item.split()) for item in items]
    are_all_orders = all(re.match(rf"(first,? )?{_VERB}", each, re.I) for each in orders)
    return orders if len(orders) > 1 and are_all_orders else []
