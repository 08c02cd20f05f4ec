"""Find a repository's template for pull requests, and fill it in."""

import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from meridian.forge import posting
from meridian.text import encode, plain_newlines

Topic = Literal["summary", "checks", "closes"]

_FOLDERS = (r"\.forgejo/", r"\.gitea/", r"\.github/", "", "docs/")
_TEMPLATE_FOLDER = r"(\.gitlab/merge_request_templates|(\.github/|docs/)?pull_request_template)"
_PLACES = (
    r"\.gitlab/merge_request_templates/default\.md",
    *(rf"{folder}pull_request_template(\.md|\.txt)?" for folder in _FOLDERS),
    rf"{_TEMPLATE_FOLDER}/(default|pull_request_template)\.md",
    rf"{_TEMPLATE_FOLDER}/[^/]+\.md",
)

# The words by which a heading asks for each part. The first pattern that matches decides.
_TOPICS: tuple[tuple[Topic | None, str], ...] = (
    (None, r"check ?list|\b(type|kind)s? of\b|\btype\b|breaking|screenshot|change ?log|release note|user.facing"),
    ("checks", r"\btest|verif|validat|\bqa\b"),
    ("summary", r"descri|summary|overview"),
    ("closes", r"\bissues?\b|ticket|\brelated\b|references|^\W*(fixes|closes)\W*$"),
    ("summary", r"\bwhat\b|\bchange|motivation|purpose|\bwhy\b|context"),
)
_HEADING = (
    r"(?m)^(?: {0,3}#{1,6}[ \t]+\S.*|\*\*[^*\n]+\*\*(?: \*?\(.*\)\*?)?:?[ \t]*|[^\s<-].*\n(?:={3,}|-{3,})[ \t]*)$"
)
_COMMENT = r"(?s)<!--.*?(?:-->|\Z)"
# Such as `Fixes # (issue)`, `- Closes #123` or `Resolves: #<number>`.
_BLANK_CLOSING = (
    r"(?im)^([ \t]*(?:[-*] )?)(?:fix(?:es)?|closes?|resolves?):?[ \t]*"
    r"(?:#[ \t]*(?:\d+|x+|\w*(?:issue|number)\w*|[(<\[{].*[)>\]}])?)?[ \t]*(?=<!--|$)"
)
_INSTRUCTION = (
    r"(?im)^[_*(\[]?(?:please|describe|explain|provide|include|briefly|summari[sz]e)\b.*(?:\n(?![-*<\n]).+)*\n?"
)


class Parts(NamedTuple):
    """What a description says, as Markdown that is safe to post. Any part may be empty."""

    summary: str
    checks: str
    closes: str
    footer: str


class _Section(NamedTuple):
    heading: str
    text: str


def find(read: Callable[[str], str | None], paths: Iterable[str]) -> str | None:
    """The template among a commit's files. Where there are several to choose from and no default, there is none."""
    candidates = [path for path in paths if "request_template" in path.lower()]
    for place in _PLACES:
        matching = [path for path in candidates if re.fullmatch(place, path, re.IGNORECASE)]
        if matching and (len(matching) == 1 or place != _PLACES[-1]):
            text = plain_newlines(encode(read(matching[0]) or "").decode()).removeprefix("\ufeff")
            # Gitea's templates may begin with settings.
            return re.sub(r"\A---\n\w+:.*\n(?:.*\n)*?---\n", "", text).strip() or None
    return None


def fill(template: str | None, parts: Parts) -> str:
    """A description with each part under the heading that asks for it. The rest stays, and no box is ticked."""
    text, has_closes = _with_closing(_completed(template or ""), parts.closes)
    waiting: dict[Topic, str] = {"summary": parts.summary, "checks": parts.checks}
    if not has_closes:
        waiting["closes"] = parts.closes
    filled: list[str] = []
    for section in _sections(text):
        topic = _topic(section.heading)
        answer = waiting.pop(topic, "") if topic else ""
        filled += [section.heading, answer, _without_instructions(section.text) if answer else section.text]
    checks = f"## Checks\n\n{waiting['checks']}" if waiting.get("checks") else ""
    pieces = [waiting.get("summary", ""), *filled, checks, waiting.get("closes", ""), parts.footer]
    return "\n\n".join(piece.strip("\n") for piece in pieces if piece.strip())


def _completed(template: str) -> str:
    """The template with any comment or block of code closed, which would else swallow what follows it."""
    if template.rfind("<!--") > template.rfind("-->"):
        template += "\n-->"
    return f"{template}\n{posting.open_fence(re.sub(_COMMENT, '', template))}"


def _with_closing(template: str, closes: str) -> tuple[str, bool]:
    """Put `closes` in the template's blank for it, if there is one. An example such as `Fixes #12` closes nothing."""
    blank = next((each for each in re.finditer(_BLANK_CLOSING, template) if _is_shown(template, each.start())), None)
    if not blank:
        return posting.without_closing(template), False
    before, after = map(posting.without_closing, (template[: blank.start()], template[blank.end() :]))
    return before + (blank[1] + closes if closes else "") + after, True


def _sections(template: str) -> list[_Section]:
    """The text under each heading. The first section has no heading."""
    sections: list[_Section] = []
    heading, start = "", 0
    for found in re.finditer(_HEADING, template):
        # A heading may end in a comment of several lines, inside which nothing can be put.
        if _is_shown(template, found.start()) and _is_shown(template, found.end()):
            sections.append(_Section(heading, template[start : found.start()]))
            heading, start = found[0], found.end()
    return [*sections, _Section(heading, template[start:])]


def _is_shown(template: str, position: int) -> bool:
    """Whether a position is outside comments and blocks of code."""
    before = template[:position]
    return before.rfind("<!--") <= before.rfind("-->") and not posting.open_fence(re.sub(_COMMENT, "", before))


def _topic(heading: str) -> Topic | None:
    words = re.sub(_COMMENT, "", heading).lower()
    for topic, pattern in _TOPICS:
        if re.search(pattern, words):
            return topic
    return None


def _without_instructions(text: str) -> str:
    """A section's text without the sentences that ask for what has now been written there."""

    def drop(found: re.Match[str]) -> str:
        is_plain = _is_shown(text, found.start()) and not re.search(r"<!--|```|~~~|#\d", found[0])
        return "" if is_plain else found[0]

    return re.sub(_INSTRUCTION, drop, text)
