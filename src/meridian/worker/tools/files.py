"""Read, write and edit files, and list folders."""

import os
import stat
from pathlib import Path
from typing import Annotated

from meridian.errors import MeridianError
from meridian.llm.tokens import estimate
from meridian.schema import Arg
from meridian.store import files
from meridian.text import plain_newlines
from meridian.worker.context.zones import characters_that_fit
from meridian.worker.tools import diagnostics, edits, paths, source
from meridian.worker.tools.base import Change, Denied, Result, ToolContext, tool

_FOOTER_TOKENS = 45


@tool("read")
def read_file(
    context: ToolContext,
    path: str,
    start_line: Annotated[int, Arg("", low=0)] = 1,
    end_line: Annotated[int, Arg("", low=-1)] = -1,
) -> str:
    """Read a file, or a range of its lines."""
    lines = source.lines(source.load(paths.readable(context, path)).text)
    start = max(start_line, 1)
    wanted = lines[start - 1 : end_line if end_line > 0 else None]
    if lines and not wanted:
        raise MeridianError(f"{path} has no such lines", f"Ask for a range within 1 to {len(lines)}.")
    text = "".join(wanted)
    if characters_that_fit(text, context.result_tokens) == len(text):
        return text or "[the file is empty]"
    page = text[: characters_that_fit(text, context.result_tokens - _FOOTER_TOKENS)]
    while estimate(page) > context.result_tokens - _FOOTER_TOKENS:
        page = page[: len(page) * 9 // 10]
    if count := page.count("\n"):
        return f"{''.join(wanted[:count])}[of {len(lines)} lines; read on with start_line={start + count}]"
    return f"{page}\n[line {start} has {len(wanted[0])} characters; read on with run_command and `cut -c`]"


@tool("write")
def write_file(context: ToolContext, path: str, content: str) -> Result:
    """Create a file, or replace all of it."""
    if path.endswith("/"):
        raise MeridianError(f"{path} names a folder", "Give a file's path; its folders are made as needed.")
    target = paths.writable(context, path)
    return _store(context, target, source.load(target) if target.exists() else None, content)


@tool("write")
def edit_file(context: ToolContext, path: str, old: str, new: str) -> Result:
    """Replace old text, which must occur once, with new."""
    target = paths.writable(context, path)
    before = source.load(paths.readable(context, path))
    return _store(context, target, before, edits.replace(before.text, plain_newlines(old), plain_newlines(new), path))


@tool("read", cues=r"\b(folders?|director(y|ies)|layout|structure|which files)\b", common=True)
def list_directory(context: ToolContext, path: str = ".") -> str:
    """List a folder."""
    with os.scandir(paths.readable(context, path)) as entries:
        names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries if entry.name != ".git"]
    return "\n".join(sorted(names)) or "[the folder is empty]"


def _store(context: ToolContext, target: Path, before: source.Source | None, text: str) -> Result:
    """Write the text to a file, keeping its encoding, line endings and mode. `before` is None for a new file."""
    name = context.name_of(target)
    original = before or source.Source()
    if before and text in (before.text, before.raw):
        return Result(f"{name} already has this content; nothing changed.", unchanged=True)
    mode = stat.S_IMODE(target.stat().st_mode) if before else None
    if mode is not None and not mode & stat.S_IWUSR:
        raise Denied(f"{name} is marked read-only", "Leave it, or first make it writable with chmod.")
    data = original.with_text(text)
    target.parent.mkdir(parents=True, exist_ok=True)
    files.replace(target, data, mode or 0o666)
    if mode is not None:
        target.chmod(mode)  # Creating the file applied the umask.
    problems = diagnostics.after_edit(context, target, original.text, plain_newlines(text))
    report = f"Changed {name}." if before else f"Created {name}."
    if problems:
        report += " It now has problems:\n" + "\n".join(problems)
    change = Change(name, original.text, plain_newlines(text))
    return Result(report, change=change, created=before is None, has_problems=bool(problems))
