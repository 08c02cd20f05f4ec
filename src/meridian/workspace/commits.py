"""Read and write commits, and the trailers that tie them to spawns."""

import os
import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from meridian.process.tree import kill_group
from meridian.text import one_line
from meridian.workspace.git import BRANCH_PREFIX, GitError, Repository

SPAWN = "Meridian-Spawn"
"""Names the spawn that wrote a commit."""
SNAPSHOT = "Meridian-Snapshot"
"""Marks a commit that only holds the caller's uncommitted changes. Such a commit is never merged."""
SOURCE = "Meridian-Source"
"""Names the commit of which this one is a copy."""
TASK = "Meridian-Task"
"""Names the mission and the task that a commit holds. It is in the merged commit, so no crash can lose it."""
SKIPPED = "Meridian-Skipped"
"""Names a check that the merge of this commit was told to pass over."""

_OUR_TRAILER = r"(?m)^(Meridian-[A-Za-z]+): (.*)\n?"
_SIGNING_SECONDS = 30
_AUTHOR_VARIABLES: tuple[str, ...] = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")
_MERIDIAN_IDENTITY = {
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

    @property
    def first_parent(self) -> str | None:
        return self.parents[0] if self.parents else None

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]

    @property
    def is_snapshot(self) -> bool:
        return self.trailer(SNAPSHOT) is not None

    def our_trailers(self) -> list[tuple[str, str]]:
        return re.findall(_OUR_TRAILER, self.message.rstrip().rpartition("\n\n")[2])

    def trailer(self, key: str) -> str | None:
        """The last value of a trailer. Ours come last, so a message that imitates one does not count."""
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
    text = os.fsencode(message.replace("\0", ""))
    named = dict(zip(_AUTHOR_VARIABLES, author, strict=False))
    try:
        commit = repository.run(*arguments, stdin=text, env=named)
    except GitError:
        knows_the_user = repository.attempt("var", "GIT_COMMITTER_IDENT")[0] == 0
        if knows_the_user:
            raise
        commit = repository.run(*arguments, stdin=text, env=_MERIDIAN_IDENTITY | named)
    repository.note_tree(commit, tree)
    return commit


def user_signs(repository: Repository) -> bool:
    return repository.look_up("config", "--type=bool", "commit.gpgsign") == "true"


def signed(repository: Repository, tip: str, since: str | None) -> str:
    """A copy of the commits after `since`, signed with the user's key. Those of other branches stay as they are."""
    others = (f"--exclude={BRANCH_PREFIX}*", "--branches", f"--exclude=*/{BRANCH_PREFIX}*", "--remotes")
    new = read(repository, "--topo-order", "--reverse", tip, "--not", *([since] if since else []), *others)
    copies: dict[str, str] = {}
    for commit in new:
        copies[commit.id] = sign(repository, commit._replace(parents=[copies.get(p, p) for p in commit.parents]))
    return copies.get(tip, tip)


def sign(repository: Repository, commit: Commit) -> str:
    """A copy of a commit, signed with the user's key."""
    arguments = ["commit-tree", "-S", *(word for parent in commit.parents for word in ("-p", parent)), commit.tree]
    author = dict(zip(_AUTHOR_VARIABLES, commit.author, strict=True))
    with repository.start(*arguments, env=author, terminal=False) as process:
        try:
            output, complaint = process.communicate(os.fsencode(commit.message), _SIGNING_SECONDS)
        except subprocess.TimeoutExpired:
            kill_group(process.pid)
            output, complaint = b"", b"it seems to be waiting for a person"
    if process.returncode:
        raise GitError(
            f"commit.gpgsign is on, and git could not sign: {one_line(complaint.decode('utf-8', 'replace'), 300)}",
            "Unlock the key, for example by signing a commit by hand. Then try again; nothing was changed.",
        )
    return output.decode().strip()


def without_our_trailers(message: str) -> str:
    return re.sub(_OUR_TRAILER, "", message).strip()


def with_trailer(message: str, key: str, value: str) -> str:
    body, _, last = message.strip().rpartition("\n\n")
    has_trailers = body and all(line.partition(": ")[0].replace("-", "").isalpha() for line in last.split("\n"))
    gap = "\n" if has_trailers and ": " in last else "\n\n"
    return f"{message.strip()}{gap}{key}: {value}\n"
