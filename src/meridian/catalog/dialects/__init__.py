"""Translate the front matter of other tools' agents into our profile.

A dialect is one tool's way to write an agent. Each has a module here, whose `translate` gives a `Translation`. The
files stay as their authors wrote them, and are translated each time that they are read.
"""

from meridian.catalog.dialects import claude, copilot, mars, opencode
from meridian.catalog.discovery import Dialect
from meridian.catalog.frontmatter import Document
from meridian.catalog.profiles import Translation, as_written

_TRANSLATORS = {
    "meridian": as_written,
    "mars": mars.translate,
    "claude": claude.translate,
    "opencode": opencode.translate,
    "copilot": copilot.translate,
}


def translate(dialect: Dialect, document: Document) -> Translation:
    return _TRANSLATORS[dialect](document)
