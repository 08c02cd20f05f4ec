"""The pages of the manual, and the examples in them."""

import re
import textwrap
from typing import NamedTuple

from support import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").glob("*.md")])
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


def examples():
    return [
        Example(page.stem, text.count("\n", 0, block.start()) + 1, block[2], textwrap.dedent(block[3]))
        for page, text in ((page, page.read_text()) for page in PAGES)
        for block in _FENCED.finditer(text)
    ]


def quoted():
    """The commands that stand in running text, by page."""
    return [
        (page.stem, " ".join(span.split()))
        for page in PAGES
        if page.stem != "commands"
        for span in re.findall(r"`([^`]+)`", _FENCED.sub("", page.read_text()))
        if span.startswith("meridian ")
    ]
