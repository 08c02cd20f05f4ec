"""Copy commits onto another one, as a rebase does, without touching a file or a branch."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from meridian.workspace import combine, commits, subjects
from meridian.workspace.commits import Commit
from meridian.workspace.git import Repository
from meridian.workspace.work import Work


class Replayed(NamedTuple):
    tip: str | None
    left: Sequence[Commit]
    """The first commit that was in conflict, and all after it."""


def commits_of(repository: Repository, work: Work) -> list[Commit]:
    """The commits that hold a work, oldest first."""
    if not work.result.committed:
        return []
    excluded = [f"^{work.base.committed}"] if work.base.committed else []
    return commits.read(repository, "--first-parent", "--reverse", work.result.committed, *excluded)


def onto(
    repository: Repository, tip: str | None, originals: Sequence[Commit], *, sparing: Collection[str] = ()
) -> Replayed:
    """Copy each commit's change, until one is in conflict. The paths in `sparing` stay as `tip` has them."""
    tree = repository.tree_of(tip)
    for position, commit in enumerate(originals):
        merged = combine.trees(repository, repository.tree_of(commit.first_parent), tree, commit.tree)
        if set(merged.conflicts).difference(sparing):
            return Replayed(tip, originals[position:])
        new_tree = combine.with_files_from(repository, merged.tree, tree, sparing)
        merged_in = [each for each in commit.parents[1:] if not repository.is_ancestor(each, tip)]
        if new_tree != tree or merged_in:
            parents = [tip, *merged_in] if tip else merged_in
            tip = commits.write(repository, new_tree, parents, commit.message, commit.author)
            tree = new_tree
    return Replayed(tip, [])


def joint_message(originals: Sequence[Commit], message: str = "") -> str:
    """The message of one commit that stands for several: the first one's, then the others' subjects and trailers."""
    ordinary = [each for each in originals if len(each.parents) < 2] or list(originals)
    if not message and ordinary:
        others = [f"- {each.subject}" for each in ordinary[1:]]
        message = "\n\n".join([commits.without_our_trailers(ordinary[0].message), "\n".join(others)])
    message = message or subjects.UNKNOWN
    # Reversed, so that the first spawn, which wrote the most, is named last. `why` gives the last one named.
    for commit in reversed(ordinary):
        for key, value in commit.our_trailers():
            if f"{key}: {value}" not in message.split("\n"):
                message = commits.with_trailer(message, key, value)
    return message
