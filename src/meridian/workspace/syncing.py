"""Bring a work onto a newer base."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.workspace import combine, pending, replay, versions
from meridian.workspace.git import Repository
from meridian.workspace.versions import Version
from meridian.workspace.work import Work


class Synced(NamedTuple):
    work: Work
    conflicts: list[str]


def onto(repository: Repository, series: Sequence[Work], base: Version, *, markers: bool = True) -> Synced:
    """The last work of a series, moved to `base`. Only git objects are written.

    A file in conflict gets conflict markers, or without `markers` is left as `base` has it.
    """
    work = pending.on(repository, series, base.committed, base.tree)
    combining = combine.trees if markers else combine.favouring_ours
    merged = combining(repository, work.base.tree, base.tree, work.result.tree)
    if work.base.committed == base.committed:
        copy = replay.Replayed(work.result.committed, [])
    else:
        own = [each._replace(parents=each.parents[:1]) for each in replay.commits_of(repository, work)]
        copy = replay.onto(repository, base.committed, own)
    version = versions.make(repository, copy.tip, merged.tree)
    moved = work._replace(base=base, before=version, result=version, message="", author=())
    if copy.left:
        moved = moved._replace(message=replay.joint_message(copy.left), author=copy.left[0].author)
    return Synced(moved, merged.conflicts)
