"""The short note that a verified spawn leaves: its goal, its files, what failed first and what fixed it."""

from collections.abc import Iterator

from meridian.config import settings
from meridian.config.sections.memory import Settings
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.search.memory import notes, privacy
from meridian.store.project import Project
from meridian.text import cut_middle, one_line

_MOST_FILES = 10


def record(project: Project, spawn: Spawn) -> None:
    """Add a note about a spawn, if it succeeded and was verified."""
    if spawn.verified and spawn.status == "succeeded" and settings.read(project, Settings).episodes:
        notes.add(project, "\n".join(_lines(Folder.of(project, spawn.id), spawn)), "episodic", spawn.id)


def gist(text: str, limit: int) -> str:
    """The start of a text without its headings. It is filtered first, since a cut could hide a secret's shape."""
    lines = privacy.filtered(text[:20_000]).splitlines()
    return one_line(" ".join([line for line in lines if line.strip() and not line.startswith("#")] or lines), limit)


def goal(folder: Folder, spawn: Spawn, limit: int) -> str:
    """The start of a spawn's task, or else of its description."""
    return gist(folder.read_task(), limit) or gist(spawn.desc or "", limit)


def _lines(folder: Folder, spawn: Spawn) -> Iterator[str]:
    facts = folder.facts()
    yield f"Goal: {goal(folder, spawn, 300)}"
    changed = [one_line(path, 200) for path in facts.changed_files or ()]
    more = f" and {len(changed) - _MOST_FILES} more" if len(changed) > _MOST_FILES else ""
    yield f"Files: {', '.join(changed[:_MOST_FILES]) or 'none changed'}{more}"
    failures = [each for each in facts.attempts if each.failure_reason]
    if failures:
        detail = " ".join(privacy.filtered(failures[0].detail or "").split())
        yield f"Failed first ({failures[0].failure_reason}): {one_line(cut_middle(detail, 300), 350)}"
    successor = f" ({spawn.model} took over)" if failures and failures[0].model != spawn.model else ""
    label = "Fixed by" if failures else "Done"
    report = gist(folder.read_report() or "", 400) or "no report"
    yield f"{label}{successor}: {report}"
    if commands := [check.command for check in facts.checks]:
        yield f"Passed: {gist('; '.join(commands), 200)}"
