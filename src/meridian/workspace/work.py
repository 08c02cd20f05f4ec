"""A spawn's work: the files that it started from and the files that it left, held by a ref of our own.

This pair is the one definition of what a spawn did. Diffs, checks, reviews, merges and `gc` all read it, and none of
them goes by a branch, which an agent or the user can move. Spawns that continue each other share a worktree, and
their works form a series under its name.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from meridian.workspace import commits
from meridian.workspace.git import BRANCH_PREFIX, Repository
from meridian.workspace.versions import Version

_REFS = "refs/meridian/work/"


class Work(NamedTuple):
    name: str
    """The name of its worktree and its branch, such as `p1`."""
    number: int
    """Its place in the series of that name."""
    owner: str
    """The id of the spawn or mission that did it."""
    base: Version
    """What the series started from. A merge brings the difference from here to `result`."""
    before: Version
    """What this spawn started from: `base`, or the result of the spawn that it continues."""
    result: Version
    targets: Sequence[str] = ()
    """The branch that it started from, and those that it was merged into."""
    message: str = ""
    """The message for the next commit, if that stands in for commits that a conflict kept from being copied."""
    author: Sequence[str] = ()
    """The author of that commit."""
    set_aside: Sequence[str] = ()
    """Commits that the agent made and then moved away from, so that they are not in the result."""
    discarded: bool = False

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name

    @property
    def is_empty(self) -> bool:
        return self.base.tree == self.result.tree

    def continued_by(self, owner: str) -> "Work":
        """The next work of the series, with nothing done yet."""
        message = self.message if self.result.committed == self.before.committed else ""
        return self._replace(number=self.number + 1, owner=owner, before=self.result, message=message)


def begin(name: str, owner: str, base: Version, target: str | None) -> Work:
    """The first work of a series, with nothing done yet."""
    return Work(name, 1, owner, base, base, base, [target] if target else [])


def save(repository: Repository, work: Work) -> None:
    """Store it as one commit, so that it changes in one step. The commit's parents keep git from pruning its parts."""
    held = dict.fromkeys([work.result.id, work.before.id, work.base.id, *work.set_aside])
    message = f"The work of {work.owner}\n\n{to_json(work)}\n"
    commit = commits.write(repository, work.result.tree, list(held), message)
    repository.set_own_ref(f"{_REFS}{work.name}/{work.number}", commit)


def series(repository: Repository, name: str) -> list[Work]:
    """The works under a name, oldest first."""
    listed = repository.run("for-each-ref", "--format=%(contents:body)", f"{_REFS}{name}/")
    return sorted((from_json(line) for line in listed.split("\n") if line), key=lambda work: work.number)


def names(repository: Repository) -> set[str]:
    refs = repository.run("for-each-ref", "--format=%(refname)", _REFS).split()
    return {ref.removeprefix(_REFS).partition("/")[0] for ref in refs}


def forget(repository: Repository, name: str) -> None:
    """Delete the refs of a series, oldest first, so that an interruption leaves its latest work."""
    for work in series(repository, name):
        repository.set_own_ref(f"{_REFS}{name}/{work.number}", None)


def to_json(work: Work) -> str:
    versions = {key: getattr(work, key)._asdict() for key in ("base", "before", "result")}
    return json.dumps(work._asdict() | versions)


def from_json(text: str) -> Work:
    stored = json.loads(text)
    stored |= {key: Version(**stored[key]) for key in ("base", "before", "result")}
    return Work(**{key: stored[key] for key in Work._fields if key in stored})
