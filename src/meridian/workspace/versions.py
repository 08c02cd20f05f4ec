"""A version of a checkout: a commit, and the files as they are with any uncommitted changes on top of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.workspace import changes, commits, git, snapshot
from meridian.workspace.commits import Commit
from meridian.workspace.git import Repository


class Version(NamedTuple):
    id: str
    """A commit that holds all the files. With uncommitted changes it is a snapshot commit on top of `committed`."""
    tree: str
    committed: str | None
    """The commit without the uncommitted changes. None in a repository that has no commit yet."""

    @property
    def is_clean(self) -> bool:
        return self.id == self.committed


def make(repository: Repository, committed: str | None, tree: str) -> Version:
    """The version whose files are `tree`, on top of the commit `committed`."""
    if committed and repository.tree_of(committed) == tree:
        return Version(committed, tree, committed)
    message = f"Uncommitted changes that a spawn started from\n\n{commits.SNAPSHOT}: true\n"
    return Version(commits.write(repository, tree, [committed] if committed else [], message), tree, committed)


def named(repository: Repository, revision: str) -> Version:
    """The version that a commit stands for, be it a snapshot commit or an ordinary one."""
    commit = commits.read(repository, "-1", "--end-of-options", revision)[0]
    return Version(commit.id, commit.tree, commit.first_parent if commit.is_snapshot else commit.id)


def of_checkout(repository: Repository, folder: Path, without: Sequence[str] = ()) -> Version:
    """What somebody who stands in `folder` sees now, less the untracked files in `without`."""
    tree, head = snapshot.tree_of(repository, folder, without=without), repository.resolve("HEAD")
    # While an agent works, its branch has the user's uncommitted files in its history.
    if head and repository.ours and (found := snapshots_in(repository, head)):
        head = found[-1].first_parent
    return make(repository, head, tree)


def snapshots_in(repository: Repository, commit: str) -> list[Commit]:
    """The snapshot commits in a commit's history, newest first. Any that the user has merged by hand do not count."""
    main = git.main_of(repository.top) if repository.ours else repository
    users = main.resolve("HEAD") if main else None
    found = commits.read(repository, f"--grep=^{commits.SNAPSHOT}: ", commit, *([f"^{users}"] if users else []))
    return [each for each in found if each.is_snapshot]


def uncommitted_paths(repository: Repository, version: Version) -> set[str]:
    if version.is_clean:
        return set()
    return changes.paths(repository, repository.tree_of(version.committed), version.tree)
