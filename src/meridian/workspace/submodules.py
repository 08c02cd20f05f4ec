"""Submodules: fill them in a worktree, and notice work in them, which no snapshot or branch of the project holds."""

import os
from collections.abc import Iterator
from pathlib import Path

from meridian.workspace import git, snapshot
from meridian.workspace.git import Repository

# A partial clone would fetch what it lacks, with whatever command its settings name.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none"}


def fill(worktree: Repository, main: Path, index: dict[str, str] | None = None) -> None:
    """Clone each submodule from the checkout at `main`. One whose commit is not there stays empty."""
    import shutil

    for path, commit in _recorded(worktree, index).items():
        place, source = worktree.top / path, _at(main / path)
        if not (source and place.is_dir() and place.resolve() == place and _has_commit(source, commit)):
            continue
        shutil.rmtree(place)
        source.run("clone", "--quiet", "--no-checkout", "--template=", "--", str(source.common), str(place))
        inner = _at(place)
        assert inner
        if address := source.attempt("config", "remote.origin.url")[1].strip():
            inner.run("config", "remote.origin.url", address)
        if not inner.attempt("checkout", "--quiet", "--detach", commit)[0]:
            fill(inner, main / path)


def edits(repository: Repository, settings: Repository | None = None) -> dict[str, list[int]]:
    """The uncommitted files in the submodules, each with a stamp that changes when the file does."""
    outer = settings or repository
    found: dict[str, list[int]] = {}
    for path, inner in _present(repository):
        # Read with the outer repository's settings, since a submodule's own can name commands to run.
        index = {"GIT_INDEX_FILE": str(inner.git_dir / "index")}
        listing = ("ls-files", "-z", "--modified", *snapshot.UNTRACKED)
        names = git.split(outer._replace(top=inner.top, ours=True).run(*listing, env=index))
        own = {name: snapshot.stamp(inner.top / name) for name in names} | edits(inner, outer)
        found |= {f"{path}/{name}": stamp for name, stamp in own.items()}
    return found


def stranded(worktree: Repository) -> list[str]:
    """The work in submodules that only this worktree has: uncommitted files, and commits that were never pushed."""
    found, main = list(edits(worktree)), git.main_of(worktree.top)
    for path, inner in _present(worktree):
        unpushed = inner.run("rev-list", "-1", "--ignore-missing", "HEAD", "--not", "--remotes", env=_OFFLINE)
        theirs = main and _at(main.top / path)
        if unpushed and not (theirs and _has_commit(theirs, unpushed)):
            found.append(path)
    return sorted(found)


def _has_commit(repository: Repository, commit: str) -> bool:
    return not repository.attempt("cat-file", "-e", f"{commit}^{{commit}}", env=_OFFLINE)[0]


def _present(repository: Repository) -> Iterator[tuple[str, Repository]]:
    return ((path, inner) for path in _recorded(repository) if (inner := _at(repository.top / path)))


def _recorded(repository: Repository, index: dict[str, str] | None = None) -> dict[str, str]:
    """The commit of each submodule, by its path."""
    if not os.path.exists(repository.top / ".gitmodules"):
        return {}
    entries = (entry.split("\t", 1) for entry in git.split(repository.run("ls-files", "-z", "--stage", env=index)))
    return {path: about.split()[1] for about, path in entries if about.startswith("160000 ")}


def _at(folder: Path) -> Repository | None:
    found = git.innermost(folder)
    return found if found and found.top == folder else None
