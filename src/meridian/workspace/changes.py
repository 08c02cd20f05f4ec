"""What changed between two snapshots or commits, according to git."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.workspace import git, snapshot, testfiles
from meridian.workspace.git import Repository

SMALL_FILES_ONLY = {"GIT_CONFIG_PARAMETERS": "'core.bigFileThreshold=1m'"}
"""Makes git treat a file above 1 MB as binary, so that it cannot crowd the others out of a diff."""
_LONGEST_DIFF = 2 << 20
# An entry of `git diff-tree --raw -z`: the new content, then a move with its old path or another status, and the path.
_ENTRY = re.compile(rb":\d+ \d+ \w+ (\w+) (?:([RC])\d*\0([^\0]+)|(\w))\0([^\0]+)\0")
_WITHOUT_STATE = ("--", ":(top)", ":(top,exclude,glob)**/.meridian/**")


class Changes(NamedTuple):
    files: list[str]
    """Relative to the folder that was asked about. A rename gives both names."""
    diff: str
    tests_touched: list[str]
    """Tests, and their configuration, that were there before and were changed or deleted."""


class Entry(NamedTuple):
    status: str
    """Git's letter: A, D, M, R or T."""
    old: str
    new: str
    content: str
    """The id of the new content."""


def between(checkout: Path, before: str, after: str, checks: Sequence[str] = ()) -> Changes:
    """The change from one tree or commit to another. A script that one of `checks` runs counts as a test."""
    if before == after:
        return Changes([], "", [])
    repository = git.require(checkout, "a diff")
    found, diff = _compare(repository, before, after)
    folder = checkout.resolve()

    def local(path: str) -> str:
        return path if folder == repository.top else os.path.relpath(repository.top / path, folder)

    def content(tree: str, path: str) -> str:
        return repository.run("cat-file", "blob", f"{tree}:{path}") if repository.has_file(tree, path) else ""

    scripts = testfiles.scripts_in(checks)

    def affects_tests(path: str) -> bool:
        if testfiles.is_test(local(path)) or local(path) in scripts:
            return True
        if not testfiles.may_configure_tests(path):
            return False
        return testfiles.test_settings(content(before, path)) != testfiles.test_settings(content(after, path))

    touched = [local(entry.old) for entry in found if entry.status != "A" and affects_tests(entry.old)]
    return Changes(sorted({local(path) for entry in found for path in (entry.old, entry.new)}), diff, sorted(touched))


def entries(repository: Repository, before: str, after: str, *, renames: bool = True) -> list[Entry]:
    """Each changed file, by its path in the repository."""
    output = repository.run(
        "diff-tree", "-r", "-z", "-M" if renames else "--no-renames", "--end-of-options", before, after
    )
    return list(_parse(os.fsencode(output)))


def paths(repository: Repository, before: str | None, after: str | None) -> set[str]:
    """The paths at which two trees or commits differ. None stands for no files at all."""
    if before == after:
        return set()
    old, new = before or repository.tree_of(None), after or repository.tree_of(None)
    return {entry.new for entry in entries(repository, old, new, renames=False)}


def sizes(repository: Repository, before: str, after: str) -> dict[str, int]:
    """How many lines were added or removed in each changed file. Any change counts as at least one."""
    listed = repository.run("diff-tree", "-r", "-z", "--no-renames", "--numstat", before, after, env=SMALL_FILES_ONLY)
    rows = (entry.split("\t", 2) for entry in git.split(listed))
    return {path: 1 if added == "-" else max(1, int(added) + int(removed)) for added, removed, path in rows}


def _compare(repository: Repository, before: str, after: str) -> tuple[list[Entry], str]:
    """The list and the patch from one run of git, unless the patch is too long to hold."""
    arguments = ("diff-tree", "-r", "-z", "-M", "--raw", "--patch", "--end-of-options", before, after, *_WITHOUT_STATE)
    with repository.start(*arguments, env={"GIT_LITERAL_PATHSPECS": "0", **SMALL_FILES_ONLY}) as process:
        assert process.stdout and process.stderr
        output = process.stdout.read(_LONGEST_DIFF)
        if is_cut := len(output) == _LONGEST_DIFF:
            process.kill()
        else:
            complaint = process.stderr.read()
            if process.wait():
                raise repository.failure("diff-tree", complaint.decode("utf-8", "replace"))
    listing, _, patch = output.partition(b"\0\0")
    diff = patch.decode("utf-8", "replace")
    if not is_cut:
        return list(_parse(listing + b"\0")), diff
    found = [entry for entry in entries(repository, before, after) if not snapshot.is_state(entry.new)]
    return found, diff[: diff.rfind("\n") + 1] + f"[The diff is cut here. For all of it: git diff {before} {after}]\n"


def _parse(listing: bytes) -> Iterator[Entry]:
    for content, moved, old, status, new in _ENTRY.findall(listing):
        yield Entry((moved or status).decode(), os.fsdecode(old or new), os.fsdecode(new), content.decode())
