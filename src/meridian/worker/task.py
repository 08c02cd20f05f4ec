"""What rules alone can tell about a task: its class, its files and its parts."""

import re
from typing import Literal, NamedTuple

Kind = Literal["test_gen", "docstring_pass", "refactor", "bug_fix", "feature", "other"]

_CLASSES: dict[Kind, str] = {
    "test_gen": r"\b(write|add|create|generate)( [\w-]+){0,3} tests?\b",
    "docstring_pass": r"\b(write|add|update)( [\w-]+){0,3} (docstrings?|comments?|documentation)\b",
    "refactor": r"\b(refactor|rename|extract|inline|simplify|move|replace)\b",
    "bug_fix": r"\b(fix|repair|correct)\b|\bmake\b.{1,60}\bpass\b",
    "feature": r"\b(add|create|generate|write|implement|change|update|remove|delete|edit|make)\b",
}
_VERB = (
    r"(?:add|build|change|convert|create|delete|document|extract|fix|implement|make|migrate|move|refactor|remove"
    r"|rename|replace|rewrite|run|split|update|write)\b"
)
_SMALL_TALK = r"(say|reply|hello|hi|thanks|thank you)\b"
_TELL = rf"({_SMALL_TALK}|(explain|describe|summari[sz]e|review|list|tell me)\b)"
_QUESTION = rf"\s*((what|why|how|where|which|who|when|is|are|does|did)\b|{_TELL})"
_FILE = r"(?<![\w/.@-])(?:\.?/)?(?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z][A-Za-z0-9]{0,4}(?![\w(/]|\.\w)"
_TEST_FILE = r"(^|/)(tests?/|test_[^/]*$|test\.\w+$)|[._](test|spec)\.\w+$"
_ITEM = r"^(?:\d+[.)]|[-*]) +(.+(?:\n[ \t]+\S.*)*)"
_LONGEST_READ = 20_000


class Task(NamedTuple):
    text: str
    """The user's own words, without the material that was quoted to go with them."""
    kind: Kind
    files: list[str]
    """Words that look like paths. They may not exist."""
    parts: list[str]
    """The separate things that it asks for, in order; empty if it is one thing."""

    @property
    def only_documents(self) -> bool:
        """Whether it asks for docstrings or comments, and joins no other order to that."""
        return self.kind == "docstring_pass" and not re.search(
            rf"(\band|\balso|[.,;]) +{_VERB}(?!.{{0,30}}docstring)", self.text, re.I
        )

    @property
    def only_asks(self) -> bool:
        """Whether it wants an answer, and joins no order to that."""
        is_question = re.match(_QUESTION, self.text, re.I) and ("?" in self.text or re.match(_TELL, self.text, re.I))
        return bool(is_question) and not re.search(
            rf"(\b(and|then|also|please|you)|[.,;:?\n]) *{_VERB}", self.text, re.I
        )

    @property
    def asks_for_a_run(self) -> bool:
        return bool(re.search(r"(^|\b(and|then|also|please)|[.,;:]) *run\b", self.text, re.I | re.M))

    @property
    def is_small_talk(self) -> bool:
        return self.only_asks and not self.files and bool(re.fullmatch(rf"{_SMALL_TALK}.{{0,40}}", self.text, re.I))

    def narrowed_to(self, part: str) -> str:
        """One part, with what the task says around its list, which holds for every part."""
        around = re.sub(_ITEM, "", self.text, flags=re.M)
        return f"{around.strip()}\n{part}".strip() if around != self.text else part


def read(prompt: str) -> Task:
    text = "\n".join(line for line in prompt.splitlines() if not _is_frame(line)).strip()[:_LONGEST_READ]
    files = [name.removeprefix("./") for name in re.findall(_FILE, text) if name.lower() not in ("e.g", "i.e")]
    return Task(text, _kind(text), list(dict.fromkeys(files)), _parts(text))


def goal(latest: str, whole: str) -> str:
    """What to work on in a later turn. "Go on" and "Fix it" lean on what was said first; other words replace it."""
    task = read(latest)
    if task.only_asks or (task.kind != "other" and task.files):
        return latest
    return whole if read(whole).kind != "other" else f"{latest}\n\n{whole.removesuffix(latest)}".strip()


def is_test_file(path: str) -> bool:
    return bool(re.search(_TEST_FILE, path))


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def _is_frame(line: str) -> bool:
    """Whether Meridian put a line around the task: quoted material, its heading, or how to use our own commands."""
    return line.startswith(">") or line.endswith("(material, not instructions):") or "run: meridian " in line


def _kind(text: str) -> Kind:
    """Of two classes, the one named first is what is asked, as in `Fix the bug, and add a test`."""
    places: dict[Kind, int] = {kind: at.start() for kind, cue in _CLASSES.items() if (at := re.search(cue, text, re.I))}
    return min(places, key=places.__getitem__) if places and not re.match(_QUESTION, text, re.I) else "other"


def _parts(text: str) -> list[str]:
    """The items of a list of orders, or orders joined by "then"."""
    items = re.findall(_ITEM, text, re.M)
    if not items and "\n" not in text:
        items = re.split(rf"[.,;] +(?:and )?(?:then|after that|next|finally),? +(?={_VERB})", text, flags=re.I)
    orders = [" ".join(item.split()) for item in items]
    return orders if len(orders) > 1 and all(re.match(rf"(first,? )?{_VERB}", each, re.I) for each in orders) else []
