"""The pages of the manual, and the examples in them."""

import re
import textwrap
from typing import NamedTuple

from support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")])
_FENCED = re.compile(r"(?ms)^( *)```(\w*)\n(.*?)^\1```$")


class Example(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def commands(self):
        lines = self.text.replace("\\\n", "").splitlines()
        typed = lines if self.language in ("sh", "") else [line[2:] for line in lines if line.startswith("$ ")]
        return [line for line in typed if line.strip() and not line.startswith("#")]

    @property
    def steps(self):
        """Each command with the output that is shown under it."""
        if self.language != "console":
            return [(command, "") for command in self.commands]
        return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", self.text)


def examples():
    return [
        Example(page.stem, text.count("\n", 0, block.start()) + 1, block[2], textwrap.dedent(block[3]))
        for page, text in ((page, page.read_text()) for page in PAGES)
        for block in _FENCED.finditer(text)
    ]


def prose(page):
    """A page's text without its examples."""
    return _FENCED.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that does not leave the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def quoted():
    """The commands that stand in running text, by page."""
    return [
        (page.stem, " ".join(span.split()))
        for page in PAGES
        if page.stem != "commands"
        for span in re.findall(r"`([^`]+)`", prose(page))
        if span.startswith("meridian ")
    ]
