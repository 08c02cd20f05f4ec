"""Read and write commits, and the trailers that tie them to spawns."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from meridian.workspace.git import GitError, Repository

SPAWN = "Meridian-Spawn"
"""Names the spawn that wrote a commit."""
SNAPSHOT = "Meridian-Snapshot"
"""Marks a commit that only holds the caller's uncommitted changes. Such a commit is never merged."""
SOURCE = "Meridian-Source"
"""Names the commit of which this one is a copy."""

_AUTHOR: tuple[str, ...] = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Meridian"), ("EMAIL", "meridian@localhost"))
}


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    author: tuple[str, ...]
    """Name, address and date."""
    message: str

    def trailer(self, key: str) -> str | None:
        """Its last value. Ours come last, so a message that imitates one does not count."""
        lines = self.message.rstrip().rpartition("\n\n")[2].split("\n")
        return next((line.partition(": ")[2] for line in reversed(lines) if line.startswith(f"{key}: ")), None)


def read(repository: Repository, *selection: str) -> list[Commit]:
    """The commits that arguments of `git log` select, newest first."""
    form = "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B"
    entries = repository.run("log", "-z", "--encoding=UTF-8", form, *selection, "--").split("\0")
    rows = (entry.split("\n", 6) for entry in entries if entry)
    return [Commit(row[0], row[1], row[2].split(), tuple(row[3:6]), row[6]) for row in rows]


def write(repository: Repository, tree: str, parents: Sequence[str], message: str, author: Sequence[str] = ()) -> str:
    """Make a commit and move no branch. It is by the user, or by Meridian where git does not know the user."""
    arguments = ["commit-tree", "--no-gpg-sign", *(word for parent in parents for word in ("-p", parent)), tree]
    text, named = os.fsencode(message.replace("\0", "")), dict(zip(_AUTHOR, author, strict=False))
    try:
        return repository.run(*arguments, stdin=text, env=named)
    except GitError:
        return repository.run(*arguments, stdin=text, env=_NOBODY | named)


def with_trailer(message: str, key: str, value: str) -> str:
    body, _, last = message.strip().rpartition("\n\n")
    has_trailers = body and all(line.partition(": ")[0].replace("-", "").isalpha() for line in last.split("\n"))
    gap = "\n" if has_trailers and ": " in last else "\n\n"
    return f"{message.strip()}{gap}{key}: {value}\n"
