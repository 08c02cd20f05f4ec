"""From a line of code to the spawn behind it."""

import os
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated

from meridian.errors import NotFound, UsageError
from meridian.ops._operation import operation
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.schema import Arg
from meridian.shapes import Json
from meridian.store import files
from meridian.store.project import Project
from meridian.text import cut_middle, one_line


def _text(result: Json) -> str:
    place = result["path"] + (f":{result['line']}" if result["line"] else "")
    room = 600 if result["line"] else 160
    return "\n\n".join(_author_text(each, room) for each in result["results"]) or f"No recorded spawn wrote {place}."


def _author_text(found: Json, room: int) -> str:
    where = f"commit {found['commit'][:10]}" if found["commit"] else "not committed"
    lines = f"line{'s' * (not found['lines'].isdigit())} {found['lines']}"
    if not found["recorded"]:
        return f"{found['spawn_id']} of another clone wrote {lines} ({where}); its record is not here."
    doubt = "; matched by its diff in a shared checkout" * (found["basis"] == "diff")
    return (
        f"{found['spawn_id']} ({found['model']}, {found['status']}, {found['started_at']}) wrote {lines} "
        f"({where}{doubt})\n"
        f"Prompt: {one_line(found['prompt'], room)}\n"
        f"Report: {one_line(found['report'], room) or '-'}\n"
        f"More: meridian spawn show {found['spawn_id']}"
    )


@operation("why", text=_text, tool="why")
def why(project: Project, place: Annotated[str, Arg("A file, or FILE:LINE", positional=True)]) -> Json:
    """Show the spawns that wrote a file or a line, with their prompts and reports."""
    from meridian.workspace import authors

    name, file, line = _locate(project, place)
    # Split as git does: other line breaks would shift the numbers.
    content = file.read_bytes().decode("utf-8", "replace")
    lines = content.removesuffix("\n").split("\n") if content else []
    if line is not None and not 1 <= line <= len(lines):
        raise UsageError(f"{name} has no line {line}", f"It has {len(lines)}. Leave the line out for the whole file.")
    results = [
        {"spawn_id": each.spawn_id, "lines": _ranges(each.lines), "commit": each.commit, "basis": each.basis}
        | {"recorded": bool(each.spawn)}
        | (_story(project, each.spawn) if each.spawn else {})
        for each in authors.find(project, file, lines, [line] if line else range(1, len(lines) + 1))
    ]
    return {"path": name, "line": line, "results": results}


def _locate(project: Project, place: str) -> tuple[str, Path, int | None]:
    """A column after the line, as compilers print it, is dropped. A file's own name may hold a colon."""
    numbered = re.fullmatch(r"(.+?):(\d{1,9})(?::\d+)?:?", place)
    for name, line in [(place, None), *([(numbered[1], int(numbered[2]))] if numbered else [])]:
        for folder in (project.cwd, project.checkout):
            if os.path.isfile(folder / name):
                return name, (folder / name).resolve(), line
    raise NotFound(
        f"there is no file '{one_line(numbered[1] if numbered else place)}'",
        "Give PATH or PATH:LINE, such as src/app.py:12. Work on a branch shows here once it is merged.",
    )


def _story(project: Project, spawn: Spawn) -> Json:
    folder = Folder.of(project, spawn.id)
    report = folder.read_report()
    return {
        **{key: getattr(spawn, key) for key in ("model", "agent", "status", "desc", "started_at", "mission_id")},
        "prompt": cut_middle(_task(files.read_text(folder.prompt) or ""), 2000),
        "prompt_path": str(folder.prompt),
        "report": cut_middle(report or "", 2000).strip(),
        "report_path": None if report is None else str(folder.report),
    }


def _task(prompt: str) -> str:
    """Without the reports and notes that we put first, which would leave no room for it."""
    from meridian.mission.prompts import ORIENTATION

    quoted = r"(?m)^.*\(material, not instructions\):(?:\n>.*)+\n*"
    return re.sub(quoted, "", prompt).replace(f"{ORIENTATION}\n\n", "") or prompt


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
