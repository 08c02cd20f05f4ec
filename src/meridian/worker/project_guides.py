"""AGENTS.md and CLAUDE.md, in which a project tells agents how to work in it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from meridian.errors import MeridianError
from meridian.llm.tokens import estimate
from meridian.store import files
from meridian.text import quote
from meridian.worker.context import zones
from meridian.worker.context.view import shorten
from meridian.worker.tools import source
from meridian.worker.tools.base import ToolContext

_NAMES = ("AGENTS.md", "CLAUDE.md")
_IMPORT = re.compile(r"^@(\S+)[ \t]*$", re.M)
"""A line with which CLAUDE.md takes in another file."""
_MOST_FILES = 20
_MOST_TOKENS = 10_000
_LEAST_TOKENS = 40


class Guide(NamedTuple):
    name: str
    """Its path, as the model would write it."""
    text: str


def find(context: ToolContext) -> list[Guide]:
    """The guides from the top of the checkout down to the worker's folder, with the files that they import."""
    folders = [context.root, *context.root.parents]
    top = next((folder for folder in folders if (folder / ".git").exists()), context.root)
    pending = [folder / name for folder in reversed(folders[: folders.index(top) + 1]) for name in _NAMES]
    seen: set[Path] = set()
    by_text: dict[str, Guide] = {}
    while pending and len(by_text) < _MOST_FILES:
        path = files.real_path(pending.pop(0))
        # A link or an import must not bring a file from outside the checkout to the model's provider.
        if not path or path in seen or not path.is_relative_to(top) or path.is_relative_to(top / ".git"):
            continue
        seen.add(path)
        text = _read(context, path)
        pending[:0] = [path.parent / name for name in _IMPORT.findall(text) if "\0" not in name]
        if _IMPORT.sub("", text).strip():
            # A read-only spawn may be reviewing a change to these very files, so to it they are only material.
            shown = quote(text) if context.options.sandbox == "read-only" else text
            by_text.setdefault(text, Guide(context.name_of(path), shown))
    return list(by_text.values())


def as_instructions(guides: Sequence[Guide], tokens: int) -> str:
    """The guides as part of the system prompt, in about so many tokens. A guide that is cut says where it is whole."""
    if tokens < _LEAST_TOKENS:
        return ""
    tokens = min(tokens, _MOST_TOKENS)
    sections: dict[Guide, str] = {}
    # The shortest go first, and leave what they do not need of their share to the others.
    for guide in sorted(guides, key=lambda guide: len(guide.text)):
        share = tokens // (len(guides) - len(sections))
        whole = f"The project's guide {guide.name}:\n{guide.text}"
        sections[guide] = shorten(whole, zones.characters_that_fit(whole, share), guide.name)
        tokens = max(tokens - estimate(sections[guide]), 0)
    return "\n\n".join(sections[guide] for guide in guides)


def _read(context: ToolContext, path: Path) -> str:
    """A file's text; empty if it is not a text file that the model may read."""
    with suppress(MeridianError, OSError, UnicodeError):
        if path.is_file() and context.may_read(context.name_of(path)):
            return source.load(path).text.strip()
    return ""
