"""Make git ignore a project's state, but for the files that a team shares.

The rules are in two places. The state folder's `.gitignore` ignores itself too, so `git stash -u` and `git clean` leave
it, and it never blocks a checkout. Earlier releases let users commit that file, and git then removes it on a switch to
a branch without it; so the repository's `info/exclude` has the rules as well.
"""

import os
from contextlib import suppress
from pathlib import Path

from meridian.store import files

_SHARED_FILES = ("config.toml", "models.toml")
_SHARED_FOLDERS = ("fs", "work", "work-archive", "memory")
_EXCLUDE_ALL = "**/.meridian/*"
_RULES_THAT_UNIGNORE_ITSELF = (b"!/.gitignore", b"!.gitignore")


def install(state: Path) -> None:
    """Put the rules in place for a state folder, which must exist."""
    own_file = state / ".gitignore"
    is_excluded = False
    if exclude_file := _exclude_file(state):
        with suppress(OSError):  # A sandbox may keep `.git` read-only.
            if _add_to_exclude_file(exclude_file):
                _make_it_ignore_itself(own_file)
            is_excluded = True
    if own_file.exists():
        return
    # If the folder has records but no `.gitignore`, git has removed an earlier release's file, perhaps into a stash.
    # A new file would then block `git stash pop`, so the rules in `info/exclude` must do.
    has_records = (state / "spawns.jsonl").exists()
    if not (is_excluded and has_records):
        files.replace(own_file, "\n".join(["*", *_exceptions("/"), ""]))


def _exceptions(prefix: str) -> list[str]:
    """The `!` rules that let git see the shared files and folders."""
    rules = [f"!{prefix}{name}" for name in _SHARED_FILES]
    for name in _SHARED_FOLDERS:
        rules += [f"!{prefix}{name}/", f"!{prefix}{name}/**"]
    return rules


def _exclude_file(state: Path) -> Path | None:
    """The `info/exclude` of the repository around a state folder that has the usual name."""
    git_dir = next((folder / ".git" for folder in state.parents if (folder / ".git").exists()), None)
    if not git_dir or state.name != ".meridian":
        return None
    if git_dir.is_file():  # A submodule, or a linked worktree.
        git_dir = _pointed_to(git_dir)
    if (git_dir / "commondir").is_file():
        git_dir = _pointed_to(git_dir / "commondir")
    return git_dir / "info" / "exclude" if (git_dir / "HEAD").exists() else None


def _pointed_to(pointer: Path) -> Path:
    """The folder that a `.git` file or a `commondir` file names."""
    return pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")


def _add_to_exclude_file(path: Path) -> bool:
    """Add the rules if they are missing. Returns whether they were added."""
    if path.exists() and _EXCLUDE_ALL.encode() in path.read_bytes().splitlines():
        return False
    path.parent.mkdir(exist_ok=True)
    with open(path, "a") as file:
        file.write("\n".join(["", "# Meridian's records", _EXCLUDE_ALL, *_exceptions("**/.meridian/"), ""]))
    return True


def _make_it_ignore_itself(own_file: Path) -> None:
    """Update the `.gitignore` of an earlier release. One that is committed stays as it is, so that it is not dirty."""
    lines = own_file.read_bytes().splitlines(keepends=True) if own_file.exists() else []
    kept = [line for line in lines if line.strip() not in _RULES_THAT_UNIGNORE_ITSELF]
    if kept == lines:
        return
    import subprocess

    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--", own_file.name]
    tracked = subprocess.run(command, cwd=own_file.parent, env=env, capture_output=True)
    if tracked.returncode == 0 and not tracked.stdout:
        files.replace(own_file, b"".join(kept))
