"""A change as one patch for each file. However large the change is, every file is listed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from meridian.workspace import changes, git, patches, snapshot
from meridian.workspace.git import Repository

_LONGEST_FOR_ALL = 1 << 20
_LONGEST_FOR_ONE = 32 << 20


class FileDiff(NamedTuple):
    path: str
    old_path: str
    status: str
    """Git's letter: A, D, M, R or T."""
    added: int | None
    """None for a file that is binary or very large."""
    removed: int | None
    patch: str | None
    """None if it was left out for its size. `whole` reads it."""


class Size(NamedTuple):
    files: int
    lines: int
    """Added and removed."""


def between(repository: Repository, before: str, after: str) -> list[FileDiff]:
    counts = _counts(repository, before, after)
    text, is_cut = _read(repository, [before, after], _LONGEST_FOR_ALL, changes.SMALL_FILES_ONLY)
    sections = _sections(text)
    if is_cut:
        sections.popitem()
    found: list[FileDiff] = []
    for entry in changes.entries(repository, before, after):
        if not snapshot.is_state(entry.new):
            added, removed = counts[entry.new]
            patch = None if added is None else sections.get(entry.new)
            found.append(FileDiff(entry.new, entry.old, entry.status, added, removed, patch))
    return found


def size(repository: Repository, before: str, after: str) -> Size:
    """The totals of what `between` lists. A renamed file is one file, and only its edited lines count."""
    counts = [each for path, each in _counts(repository, before, after).items() if not snapshot.is_state(path)]
    return Size(len(counts), sum((added or 0) + (removed or 0) for added, removed in counts))


def whole(repository: Repository, before: str, after: str, file: FileDiff) -> FileDiff:
    """The file with its whole patch, or with None if the patch is longer than a browser can hold."""
    text, is_cut = _read(repository, [before, after, "--", file.old_path, file.path], _LONGEST_FOR_ONE, {})
    return file._replace(patch=None if is_cut else _sections(text).get(file.path, text))


def of_text(diff: str) -> list[FileDiff]:
    """The files of a diff that is known only as text."""
    found: list[FileDiff] = []
    for path, patch in _sections(diff).items():
        header, _, hunks = patch.partition("\n@@ ")
        renamed = re.search(r"(?m)^rename from (.*)", header)
        status = "A" if "\nnew file" in header else "D" if "\ndeleted file" in header else "M"
        old_path = patches.unquote(renamed[1]) if renamed else path
        found.append(
            FileDiff(path, old_path, "R" if renamed else status, hunks.count("\n+"), hunks.count("\n-"), patch)
        )
    return found


def _read(repository: Repository, selection: list[str], limit: int, env: Mapping[str, str]) -> tuple[str, bool]:
    """The first `limit` bytes of a patch, and whether there are more."""
    arguments = ("diff-tree", "-r", "-M", "--patch", "--end-of-options", *selection)
    with repository.start(*arguments, env=env) as process:
        assert process.stdout and process.stderr
        output = process.stdout.read(limit)
        if is_cut := len(output) == limit:
            process.kill()
        else:
            complaint = process.stderr.read()
            if process.wait():
                raise repository.failure("diff-tree", complaint.decode("utf-8", "replace"))
    return output.decode("utf-8", "replace"), is_cut


def _sections(diff: str) -> dict[str, str]:
    """Each file's part of a diff, by its path. A file that changes its type has two parts, which are joined."""
    found: dict[str, str] = {}
    for section in re.split(r"(?m)^(?=diff --git )", diff)[1:]:
        path = _path_in(section.partition("\n@@ ")[0])
        found[path] = found.get(path, "") + section
    return found


def _path_in(header: str) -> str:
    if renamed := re.search(r"(?m)^rename to (.*)", header):
        return patches.unquote(renamed[1])
    # The line has the same path twice, and a path may hold spaces.
    both = header.partition("\n")[0].removeprefix("diff --git ")
    return patches.unquote(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _counts(repository: Repository, before: str, after: str) -> dict[str, tuple[int | None, int | None]]:
    """The lines added to and removed from each file."""
    arguments = ("diff-tree", "-r", "-z", "-M", "--numstat", "--end-of-options", before, after)
    fields = iter(git.split(repository.run(*arguments, env=changes.SMALL_FILES_ONLY)))
    found: dict[str, tuple[int | None, int | None]] = {}
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:  # For a rename, the old and the new path follow.
            _, path = next(fields), next(fields)
        found[path] = (None, None) if added == "-" else (int(added), int(removed))
    return found
