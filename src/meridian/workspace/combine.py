"""Combine git trees. No file and no branch is touched."""

from collections.abc import Collection, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from meridian.workspace import commits, git, snapshot
from meridian.workspace.git import GitError, Repository


class Combined(NamedTuple):
    tree: str
    conflicts: list[str]
    """The files in conflict. In `tree`, the text files among them hold conflict markers."""


_merge_cache: ContextVar[dict[tuple[str, str, str], Combined] | None] = ContextVar("known", default=None)


@contextmanager
def remembering() -> Generator[None, None, None]:
    """Within the block, which must keep to one repository, the same three trees are merged only once."""
    token = _merge_cache.set({})
    try:
        yield
    finally:
        _merge_cache.reset(token)


def trees(repository: Repository, base: str, ours: str, theirs: str) -> Combined:
    """A three-way merge: `ours`, with the change from `base` to `theirs`."""
    if base == ours or ours == theirs:
        return Combined(theirs, [])
    if base == theirs:
        return Combined(ours, [])
    if (known := _merge_cache.get()) is None:
        return _merge(repository, base, ours, theirs)
    if (base, ours, theirs) not in known:
        known[base, ours, theirs] = _merge(repository, base, ours, theirs)
    return known[base, ours, theirs]


def _merge(repository: Repository, base: str, ours: str, theirs: str) -> Combined:
    # Make a small history in which `base` is the only merge base, since git before 2.40 cannot be told the base.
    root = commits.write(repository, base, [], "base")
    sides = [commits.write(repository, side, [root], "side") for side in (ours, theirs)]
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    code, output, complaint = repository.attempt("merge-tree", *options, *sides)
    if code == 129:  # Git does not know these options.
        raise GitError("this git is too old to merge without touching your files", "Install git 2.38 or later.")
    if code not in (0, 1) or not output:
        raise repository.failure("merge-tree", complaint)
    tree, *conflicts = git.split(output)
    # Some conflicts, such as a folder that was renamed two ways, belong to no one file.
    return Combined(tree, ["."] if code and not conflicts else conflicts)


def favouring_ours(repository: Repository, base: str, ours: str, theirs: str) -> Combined:
    """As `trees`, but each file in conflict stays as `ours` has it."""
    merged = trees(repository, base, ours, theirs)
    return merged._replace(tree=with_files_from(repository, merged.tree, ours, merged.conflicts))


def with_files_from(repository: Repository, tree: str, source: str, paths: Collection[str]) -> str:
    """`tree`, with each of `paths` as it is in `source`. One that `source` lacks is removed."""
    if not paths or tree == source:
        return tree
    with snapshot.scratch_index(repository, empty=True) as index:
        repository.run("read-tree", tree, env=index)
        entries = repository.run("diff-tree", "-r", "-z", "--no-renames", tree, source)
        listed = git.split(entries)
        wanted = set(paths)
        lines: list[str] = []
        for change, path in zip(listed[::2], listed[1::2], strict=True):
            _, mode, _, content, _ = change.split()
            if path in wanted:
                lines.append(f"{mode} {content}\t{path}")
        # Sorted, so that removals (mode 0) make room first.
        repository.run("update-index", "-z", "--index-info", stdin=git.join(sorted(lines)), env=index)
        return repository.run("write-tree", env=index)
