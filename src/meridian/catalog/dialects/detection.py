"""Tell an agent's dialect from its place and its keys."""

from collections import Counter
from collections.abc import Sequence

from meridian.catalog.discovery import Dialect
from meridian.catalog.frontmatter import Document
from meridian.shapes import as_object

COPILOT_SUFFIXES = (".agent.md", ".chatmode.md")


def by_place(path: str) -> Dialect | None:
    """The dialect that a file's path in its package shows, if any."""
    if path.lower().endswith(COPILOT_SUFFIXES) or "/.github/" in f"/{path}":
        return "copilot"
    if "/.opencode/" in f"/{path}":
        return "opencode"
    return "claude" if "/.claude/" in f"/{path}" else None


def by_keys(document: Document) -> Dialect | None:
    """The dialect that only one tool's keys show, if any."""
    switches = {str(state).lower() for state in as_object(document.value("tools")).values()}
    if document.value("model-policies") or as_object(document.value("skills")) or switches & {"allow", "deny"}:
        return "mars"
    if switches or as_object(document.value("permission")) or document.value("mode") in ("primary", "subagent", "all"):
        return "opencode"
    return None


def of_package(shown: Sequence[Dialect | None]) -> Dialect:
    """The dialect of most of a package's agents. One that shows none counts as Claude Code's."""
    counted = Counter[Dialect](each or "claude" for each in shown).most_common(1)
    return counted[0][0] if counted else "claude"
