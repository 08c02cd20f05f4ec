"""What Meridian needs of the machine: git and working locks."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from meridian import __version__
from meridian.ops._doctor.finding import Finding
from meridian.process.programs import in_sandbox, which
from meridian.spawn.starting import environment
from meridian.spawn.supervisor import failing
from meridian.store import locks
from meridian.store.project import Project, user_folder

_HOLDER = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()"
"""A program that locks a file, prints a line, and holds the lock until it is killed."""


def installation(project: Project) -> Iterator[Finding]:
    yield Finding("ok", f"meridian {__version__} on Python {sys.version.split()[0]}, in the project {project.root}")
    if not which("meridian"):
        folder = os.path.dirname(sys.executable)
        yield Finding("warning", "`meridian` is not on PATH, where MCP clients look for it", f"Add {folder} to PATH.")
    if not which("git"):
        yield Finding("warning", "git is not installed: no diffs, worktrees, missions or packages", "Install git.")
    elif not any((folder / ".git").exists() for folder in (project.root, *project.root.parents)):
        yield Finding("warning", "the project is not in git: no diffs, worktrees or missions", "Run `git init`.")


def supervisor(project: Project) -> Iterator[Finding]:
    """Load the supervisor as `spawn` would. It fails out of the caller's sight, so a broken install is easy to miss."""
    command = [sys.executable, "-P", "-c", "import meridian.spawn.supervisor.__main__"]
    done = subprocess.run(command, cwd="/", env=environment.for_supervisor(project), input=b"", capture_output=True)
    if done.returncode:
        words = failing.last_line(done.stderr.decode(errors="replace")) or f"exit code {done.returncode}"
        yield Finding("error", f"no supervisor can start, so no spawn can run: {words}", "Install Meridian again.")
    else:
        yield Finding("ok", "a supervisor can start")


def file_locks(project: Project) -> Iterator[Finding]:
    places = {project.state: "MERIDIAN_STATE_ROOT"}
    if not in_sandbox():
        places[user_folder()] = "MERIDIAN_HOME"
    for place, variable in places.items():
        elsewhere = f"set {variable} to a folder on a local disk"
        try:
            folder = next(each for each in (place, *place.parents) if each.exists())
            failing.require_room(folder)
            fault = _lock_fault(folder)
        except OSError as error:
            level = "warning" if in_sandbox() else "error"
            fix = f"Check its permissions and space, or {elsewhere}."
            yield Finding(level, f"no file can be written or locked in {place}: {error.strerror}", fix)
            continue
        if fault:
            yield Finding("error", f"in {place}, {fault}", f"Move off this file system, or {elsewhere}.")
        else:
            yield Finding("ok", f"locks hold between processes in {place}")


def _lock_fault(folder: Path) -> str | None:
    """What is wrong with locks in this folder. One must keep others out, and must end with its holder."""
    with tempfile.NamedTemporaryFile(prefix=".meridian-lock-", dir=folder) as file:
        path, command = Path(file.name), [sys.executable, "-I", "-S", "-c", _HOLDER, file.name]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as holder:
            is_taken = bool(holder.stdout and holder.stdout.readline())
            is_seen = locks.is_held(path)
            holder.kill()
        if not is_taken:
            return "the file system refuses locks"
        if not is_seen:
            return "a lock does not keep another process out, so live spawns would look dead"
        return "a lock outlives its holder, so dead spawns would look alive" if locks.is_held(path) else None
