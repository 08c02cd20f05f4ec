"""The untracked files, such as `.env`, that a worktree needs and git does not bring."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from meridian.errors import MeridianError
from meridian.workspace import git, snapshot
from meridian.workspace.git import Repository


def find(origin: Repository, folder: Path, patterns: Sequence[str]) -> list[str]:
    """The untracked files that the patterns name in `folder`, by their paths in the repository."""
    found = {
        str(file.relative_to(origin.top))
        for pattern in patterns
        for match in folder.glob(_checked(pattern))
        for file in _files_in(match)
    }
    wanted = {path for path in found if not snapshot.is_state(path) and ".git" not in path.split("/")}
    return sorted(wanted - set(git.split(origin.run("ls-files", "-z")))) if wanted else []


def make(origin: Repository, worktree: Repository, paths: Sequence[str]) -> list[str]:
    """Copy the files that the worktree lacks, and return their paths."""
    import shutil

    made: list[str] = []
    for path in paths:
        source, copy = origin.top / path, worktree.top / path
        # A link on the branch must not lead the copy out of the worktree.
        if os.path.lexists(copy) or copy.parent.resolve() != copy.parent:
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            # A relative link out of the checkout would lead nowhere from the worktree.
            is_inner = source.resolve().is_relative_to(origin.top)
            copy.symlink_to(os.readlink(source) if is_inner else source.resolve())
        elif not source.resolve().is_relative_to(origin.top):
            # A copy of what lies behind a linked folder could show an agent what its sandbox hides.
            copy.symlink_to(source.resolve())
        else:
            shutil.copy2(source, copy)
        made.append(path)
    return made


def _checked(pattern: str) -> str:
    parts = Path(pattern).parts
    if not parts or os.path.isabs(pattern) or ".." in parts or any("**" in part and part != "**" for part in parts):
        raise MeridianError(
            f"worktree.copy cannot hold '{pattern}'", "Name files inside the project, such as .env or config/*.local."
        )
    return str(Path(pattern))


def _files_in(match: Path) -> Iterator[Path]:
    if match.is_symlink() or match.is_file():
        yield match
    elif match.is_dir() and match.name not in (".git", ".meridian"):
        for child in match.iterdir():
            yield from _files_in(child)
