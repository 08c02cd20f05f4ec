"""What a `version` asks for: a range of release tags, or one tag, branch or commit."""

import re
from collections.abc import Iterable
from typing import Any

import semantic_version

from meridian.errors import UsageError
from meridian.text import one_line

_semver: Any = semantic_version
_REF = re.compile(r"(?!.*\.\.)\w[\w./+-]*")


def check(wanted: str) -> str:
    """The version as it is stored: empty if any will do."""
    wanted = wanted.strip()
    if wanted in ("", "*", "latest"):
        return ""
    if _range(wanted) is None and not _REF.fullmatch(wanted):
        raise UsageError(
            f"'{one_line(wanted, 60)}' is not a version",
            "Write v1.2.3, a range such as ^1.2, ~1.2 or '>=1, <3', a branch, or a commit.",
        )
    return wanted


def is_commit(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{7,64}", text) is not None


def allows(wanted: str, version: str, commit: str) -> bool:
    """Whether a tag or branch called `version`, at that commit, is what was asked for."""
    if wanted in ("", version) or (is_commit(wanted) and commit.startswith(wanted)):
        return True
    accepted, release = _range(wanted), _release(version)
    return accepted is not None and release is not None and release in accepted


def newest_first(tags: Iterable[str]) -> list[str]:
    """The tags that are versions."""
    return sorted((tag for tag in tags if _release(tag) is not None), key=_release, reverse=True)


def is_newer(tag: str, other: str) -> bool:
    first, second = _release(tag), _release(other)
    return first is not None and second is not None and first > second


def raised(present: str, bump: str) -> str:
    """The version after `present`: its next `patch`, `minor` or `major`, or `bump` itself if that is a version."""
    if (release := _release(present)) is None:
        raise UsageError(f"the package's version '{one_line(present, 60)}' is not a version", "Write it as 1.2.3.")
    steps = {"patch": release.next_patch, "minor": release.next_minor, "major": release.next_major}
    if bump in steps:
        return str(steps[bump]())
    if not is_newer(bump, present):
        raise UsageError(
            f"'{one_line(bump, 60)}' is not a version above {present}", "Give one, or patch, minor or major."
        )
    return str(_release(bump))


def is_stable(tag: str) -> bool:
    return not _release(tag).prerelease


def _release(tag: str) -> Any:
    """The semantic version that a tag names, or None."""
    if not (match := re.fullmatch(r"[vV]?(\d+\.\d+)(\.\d+)?([-+].+)?", tag)):
        return None
    try:
        return _semver.Version(f"{match[1]}{match[2] or '.0'}{match[3] or ''}")
    except ValueError:
        return None


def _range(wanted: str) -> Any:
    """Parse an npm range, or return None.

    Cargo's commas, pip's `==`, spaces after an operator and a leading v are read.
    """
    text = re.sub(r"(?<![^\s<>=^~])[vV](?=\d)", "", wanted.replace(",", " ").replace("==", "="))
    try:
        return _semver.NpmSpec(re.sub(r"(?<=[<>=^~]) ", "", " ".join(text.split())))
    # The library lets some malformed ranges through its own checks, and then trips over them.
    except (ValueError, AttributeError, TypeError):
        return None
