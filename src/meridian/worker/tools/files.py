"""Read, write and edit files, and list folders."""

import os
import stat
from pathlib import Path
from typing import Annotated

from meridian.errors import MeridianError
from meridian.llm.tokens import estimate
from meridian.schema import Arg
from meridian.store import files
from meridian.worker.context.zones import fitting
from meridian.worker.tools import diagnostics, edits, paths, source
from meridian.worker.tools.base import Bench, Change, Denied, Result, tool

UNCHANGED = "already has this content"
_FOOTER = 45


@tool("read")
def read_file(
    bench: Bench,
    path: str,
    start_line: Annotated[int, Arg("", low=0)] = 1,
    end_line: Annotated[int, Arg("", low=-1)] = -1,
) -> str:
    """Read a file, or a range of its lines."""
    lines = source.lines(source.load(paths.readable(bench, path)).text)
    start = max(start_line, 1)
    wanted = lines[start - 1 : end_line if end_line > 0 else None]
    if lines and not wanted:
        raise MeridianError(f"{path} has no such lines", f"Ask for a range within 1 to {len(lines)}.")
    text = "".join(wanted)
    if fitting(text, bench.room) == len(text):
        return text or "[the file is empty]"
    page = text[: fitting(text, bench.room - _FOOTER)]
    while estimate(page) > bench.room - _FOOTER:
        page = page[: len(page) * 9 // 10]
    if count := page.count("\n"):
        return f"{''.join(wanted[:count])}[of {len(lines)} lines; read on with start_line={start + count}]"
    return f"{page}\n[line {start} has {len(wanted[0])} characters; read on with run_command and `cut -c`]"


@tool("write")
def write_file(bench: Bench, path: str, content: str) -> Result:
    """Create a file, or replace all of it."""
    if path.endswith("/"):
        raise MeridianError(f"{path} names a folder", "Give a file's path; its folders are made as needed.")
    target = paths.writable(bench, path)
    return _store(bench, target, source.load(target) if target.exists() else None, content)


@tool("write")
def edit_file(bench: Bench, path: str, old: str, new: str) -> Result:
    """Replace old text, which must occur once, with new."""
    target = paths.writable(bench, path)
    before = source.load(paths.readable(bench, path))
    return _store(bench, target, before, edits.replace(before.text, source.plain(old), source.plain(new), path))


@tool("read", cues=r"\b(folders?|director(y|ies)|layout|structure|which files)\b", common=True)
def list_directory(bench: Bench, path: str = ".") -> str:
    """List a folder."""
    with os.scandir(paths.readable(bench, path)) as entries:
        names = [entry.name + "/" * entry.is_dir() for entry in entries if entry.name != ".git"]
    return "\n".join(sorted(names)) or "[the folder is empty]"


def _store(bench: Bench, target: Path, before: source.Source | None, text: str) -> Result:
    name, was = bench.name_of(target), before or source.Source()
    if before and text in (before.text, before.raw):
        return Result(f"{name} {UNCHANGED}; nothing changed.")
    mode = stat.S_IMODE(target.stat().st_mode) if before else None
    if mode is not None and not mode & stat.S_IWUSR:
        raise Denied(f"{name} is marked read-only", "Leave it, or first make it writable with chmod.")
    data = was.with_text(text)
    target.parent.mkdir(parents=True, exist_ok=True)
    files.replace(target, data, mode or 0o666)
    if mode is not None:
        target.chmod(mode)  # Creating the file applied the umask.
    problems = diagnostics.after_edit(bench, target, was.text, source.plain(text))
    done = f"{'Changed' if before else 'Created'} {name}."
    report = f"{done} {diagnostics.NOW_HAS}\n" + "\n".join(problems) if problems else done
    return Result(report, change=Change(name, was.text, source.plain(text)))
