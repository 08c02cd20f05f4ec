"""What a person should know about a result before it is merged: conflict markers, and very large files."""

import re
from collections.abc import Collection

from meridian.text import one_line
from meridian.workspace import changes, git
from meridian.workspace.git import Repository
from meridian.workspace.work import Work

LARGE_FILE = 50 << 20
"""Hosted remotes warn of files above this size, and decline those of twice the size."""

_OPENING, _CLOSING = r"(?m)^<{7} ", r"(?m)^>{7} "


def conflict_markers(repository: Repository, work: Work) -> list[str]:
    """The files to which the work adds conflict markers. Git's attribute `conflict-marker-size` exempts a file."""
    if work.is_empty:
        return []
    options = ("-r", "-z", "-M", "--name-only", "--diff-filter=d", "--no-textconv", "-G^<{7} ")
    found = repository.run("diff-tree", *options, work.base.tree, work.result.tree, env=changes.SMALL_FILES_ONLY)
    return [path for path in git.split(found) if _gains_markers(repository, work, path)]


def warnings(repository: Repository, work: Work, unreadable: Collection[str]) -> list[str]:
    found: list[str] = []
    if large := _large_files(repository, work):
        found.append(f"a merge would put very large files in git for good: {one_line(', '.join(large), 300)}")
    if unreadable:
        found.append(f"it cannot be merged while these files cannot be read: {one_line(', '.join(unreadable), 300)}")
    if work.set_aside:
        named = ", ".join(each[:10] for each in work.set_aside)
        found.append(f"its agent made commits and then left them, so they are not part of its work: {named}")
    return found


def _large_files(repository: Repository, work: Work) -> list[str]:
    """The very large files that the work adds or changes, each with its size."""
    if work.is_empty:
        return []
    kept = [each for each in changes.entries(repository, work.base.tree, work.result.tree) if each.status != "D"]
    if not kept:
        return []
    question = "".join(f"{each.content}\n" for each in kept).encode()
    sizes = repository.run("cat-file", "--batch-check=%(objectsize)", stdin=question).split("\n")
    return [
        f"{entry.new} ({int(size) / 1e6:.0f} MB)"
        for entry, size in zip(kept, sizes, strict=True)
        if size.isdigit() and int(size) >= LARGE_FILE
    ]


def _gains_markers(repository: Repository, work: Work, path: str) -> bool:
    attribute = git.split(repository.run("check-attr", "-z", "conflict-marker-size", "--", path))[-1]
    if attribute not in ("unspecified", "7"):
        return False
    return _count(repository, work.result.tree, path) > _count(repository, work.base.tree, path)


def _count(repository: Repository, tree: str, path: str) -> int:
    text = repository.run("cat-file", "blob", f"{tree}:{path}") if repository.has_file(tree, path) else ""
    return min(len(re.findall(_OPENING, text)), len(re.findall(_CLOSING, text)))
