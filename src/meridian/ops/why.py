"""From a line of code to the spawn behind it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from meridian.errors import NotFound, UsageError
from meridian.ops._operation import operation
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn, Status
from meridian.schema import Arg
from meridian.spawn import plan
from meridian.store.project import Project
from meridian.text import cut_middle, one_line

if TYPE_CHECKING:
    from meridian.workspace.authors import Author


class ForeignAuthor(TypedDict):
    """A spawn whose record is in another clone, and the lines that it wrote."""

    spawn_id: str
    lines: str
    commit: str | None
    basis: Literal["commit", "diff", "pull"]
    recorded: Literal[False]


class RecordedAuthor(TypedDict):
    """A spawn of this project, and the lines that it wrote."""

    spawn_id: str
    lines: str
    commit: str | None
    basis: Literal["commit", "diff", "pull"]
    recorded: Literal[True]
    model: str
    agent: str | None
    status: Status
    desc: str | None
    started_at: str | None
    mission_id: str | None
    pull_url: str | None
    prompt: str
    prompt_path: str
    report: str
    report_path: str | None


class Authors(TypedDict):
    path: str
    line: int | None
    results: list[RecordedAuthor | ForeignAuthor]


def _text(result: Authors) -> str:
    place = result["path"] + (f":{result['line']}" if result["line"] else "")
    room = 600 if result["line"] else 160
    return "\n\n".join(_author_text(each, room) for each in result["results"]) or f"No recorded spawn wrote {place}."


def _author_text(found: RecordedAuthor | ForeignAuthor, room: int) -> str:
    where = f"commit {found['commit'][:10]}" if found["commit"] else "not committed"
    lines = f"line {found['lines']}" if found["lines"].isdigit() else f"lines {found['lines']}"
    if found["recorded"] is False:
        return f"{found['spawn_id']} of another clone wrote {lines} ({where}); its record is not here."
    doubt = "; matched by its diff in a shared checkout" if found["basis"] == "diff" else ""
    pull = f"Pull request: {found['pull_url']}\n" if found["pull_url"] else ""
    return (
        f"{found['spawn_id']} ({found['model']}, {found['status']}, {found['started_at']}) wrote {lines} "
        f"({where}{doubt})\n"
        f"Prompt: {one_line(found['prompt'], room)}\n"
        f"Report: {one_line(found['report'], room) or '-'}\n"
        f"{pull}More: meridian spawn show {found['spawn_id']}"
    )


@operation("why", text=_text, tool="why")
def why(project: Project, place: Annotated[str, Arg("A file, or FILE:LINE", positional=True)]) -> Authors:
    """Show the spawns that wrote a file or a line, with their prompts and reports."""
    from meridian.workspace import authors

    name, file, line = _locate(project, place)
    # Split as git does: other line breaks would shift the numbers.
    content = file.read_bytes().decode("utf-8", "replace")
    lines = content.removesuffix("\n").split("\n") if content else []
    if line is not None and not 1 <= line <= len(lines):
        raise UsageError(f"{name} has no line {line}", f"It has {len(lines)}. Leave the line out for the whole file.")
    found = authors.find(project, file, lines, [line] if line else range(1, len(lines) + 1))
    return {"path": name, "line": line, "results": [_describe(project, author) for author in found]}


def _locate(project: Project, place: str) -> tuple[str, Path, int | None]:
    """The name, the path and the line that `FILE[:LINE[:COLUMN]]` means. A file's own name may hold a colon."""
    numbered = re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place)
    readings: list[tuple[str, int | None]] = [(place, None)]
    if numbered:
        readings.append((numbered[1], int(numbered[2])))
    for name, line in readings:
        for folder in (project.cwd, project.checkout):
            if os.path.isfile(folder / name):
                return name, (folder / name).resolve(), line
    raise NotFound(
        f"there is no file '{one_line(numbered[1] if numbered else place)}'",
        "Give PATH or PATH:LINE, such as src/app.py:12. Work on a branch shows here once it is merged.",
    )


def _describe(project: Project, author: "Author") -> RecordedAuthor | ForeignAuthor:
    written: ForeignAuthor = {
        "spawn_id": author.spawn_id,
        "lines": _ranges(author.lines),
        "commit": author.commit,
        "basis": author.basis,
        "recorded": False,
    }
    if not (spawn := author.spawn):
        return written
    folder = Folder.of(project, spawn.id)
    report = folder.read_report()
    return {
        **written,
        "recorded": True,
        "model": spawn.model,
        "agent": spawn.agent,
        "status": spawn.status,
        "desc": spawn.desc,
        "started_at": spawn.started_at,
        "mission_id": spawn.mission_id,
        "pull_url": spawn.pull_url,
        "prompt": cut_middle(_task(project, spawn), 2000),
        "prompt_path": str(folder.prompt),
        "report": cut_middle(report or "", 2000).strip(),
        "report_path": None if report is None else str(folder.report),
    }


def _task(project: Project, spawn: Spawn) -> str:
    """A spawn's task. An issue in it is cut down to its number and its title."""
    task, first = Folder.of(project, spawn.id).read_task(), history.origin(project, spawn)
    if not (number := plan.kept(project, first).get("issue")):
        return task
    from meridian.spawn import issues

    # The description is the number and the title, unless the user gave another.
    title = (first.desc or "").removeprefix(f"#{number} ")
    return issues.without_quotation(task, f"Issue #{number}: {title}")


def _ranges(numbers: Sequence[int]) -> str:
    """Rising numbers as ranges, such as 1-3,7."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
