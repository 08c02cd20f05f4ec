"""Which commit last wrote each line of a file, and which lines of it a stored diff wrote."""

import re
import time
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from meridian.workspace import patches
from meridian.workspace.git import Repository

# One line's entry in the output of `git blame --line-porcelain`.
_ENTRY = re.compile(
    r"""
    ^(?P<commit>[0-9a-f]{40,64})\ \d+\ (?P<line>\d+).*\n
    (?:[^\t].*\n)*?
    committer-time\ (?P<time>\d+)\n
    (?:[^\t].*\n)*?
    filename\ (?P<path>.*)
    """,
    re.MULTILINE | re.VERBOSE,
)


class Origin(NamedTuple):
    """Where and when a line was last written."""

    commit: str | None
    """None for a line that is not committed."""
    time: float
    path: str
    """What the file was called then."""


def origins(repository: Repository, path: str, count: int) -> dict[int, Origin]:
    """The origin of each of a file's `count` lines, by number. A change of indentation alone does not count."""
    found = dict.fromkeys(range(1, count + 1), Origin(None, time.time(), path))
    blame = ("blame", "--line-porcelain", "--no-textconv", "-w")
    code, output, complaint = repository.attempt(*blame, "--", path)
    if code:
        # `blame.ignoreRevsFile` is often set for all repositories, and git fails in those that lack the file.
        code, output, complaint = repository.attempt(*blame, "--no-ignore-revs-file", "--", path)
    if code and "no such" not in complaint:
        raise repository.failure("blame", complaint)
    for entry in _ENTRY.finditer(output):
        if entry["commit"].strip("0"):  # A line that is not committed has an id of zeros.
            found[int(entry["line"])] = Origin(entry["commit"], int(entry["time"]), patches.unquote(entry["path"]))
    return found


def written_by(diff: str, path: str, lines: Sequence[str]) -> set[int]:
    """The numbers of those `lines` that a diff added to the file, wherever they have moved since."""
    matcher = SequenceMatcher(None, b=[line.strip() for line in lines])
    found: set[int] = set()
    for hunk in patches.parse(diff).get(path, []):
        matcher.set_seq1([line[1:].strip() for line in hunk.lines])
        for in_hunk, in_file, size in matcher.get_matching_blocks():
            block = hunk.lines[in_hunk : in_hunk + size]
            # A blank line or a lone bracket is like too many others to prove anything.
            if any(re.search(r"\w", line) for line in block):
                found.update(number for number, line in enumerate(block, in_file + 1) if line.startswith("+"))
    return found
