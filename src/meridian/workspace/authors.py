"""Find the spawns behind the lines of a file: by commit trailers, and else by the diffs that spawns left."""

import itertools
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.store import files
from meridian.store.project import Project
from meridian.workspace import blame, commits, git
from meridian.workspace.blame import Origin
from meridian.workspace.git import Repository

_MOST_SPAWNS_SEARCHED = 5000


class Author(NamedTuple):
    """A spawn, and the lines of a file that it wrote."""

    spawn_id: str
    spawn: Spawn | None
    """None if the id comes from another clone's history."""
    basis: Literal["commit", "diff", "pull"]
    lines: list[int]
    commit: str | None


def find(project: Project, file: Path, lines: Sequence[str], wanted: Sequence[int]) -> list[Author]:
    """The spawns that wrote some lines of a file. `lines` is its text, and `wanted` has those lines' numbers."""
    repository = git.require(file.parent, "`why`")
    origins = blame.origins(repository, str(file.relative_to(repository.top)), len(lines))
    unexplained = {number: origins[number] for number in wanted}
    found = list(_by_trailer(project, repository, unexplained))
    # A forge's squash drops the trailers, or keeps them in a commit that no spawn made.
    for number in (number for author in found if author.spawn for number in author.lines):
        del unexplained[number]
    foreign = {number for author in found if not author.spawn for number in author.lines}
    by_diff = list(_by_diff(project, lines, unexplained, foreign)) if unexplained else []
    squashed = {number for author in by_diff for number in author.lines} & foreign
    found = [author._replace(lines=[each for each in author.lines if each not in squashed]) for author in found]
    return [author for author in (*found, *by_diff) if author.lines]


def _by_trailer(project: Project, repository: Repository, origins: dict[int, Origin]) -> Iterator[Author]:
    """The authors of the lines whose commits name a spawn."""
    commit_ids = {origin.commit for origin in origins.values() if origin.commit}
    if not commit_ids:
        return
    commits_by_spawn: dict[str, list[commits.Commit]] = {}
    for commit in commits.read(repository, "--no-walk", *commit_ids):
        if spawn_id := commit.trailer(commits.SPAWN):
            commits_by_spawn.setdefault(spawn_id, []).append(commit)
    for spawn_id, its_commits in commits_by_spawn.items():
        its_ids = {commit.id for commit in its_commits}
        numbers = [number for number, origin in origins.items() if origin.commit in its_ids]
        spawn = history.get(project, spawn_id)
        if spawn and not any(_made(project, spawn, commit) for commit in its_commits):
            spawn = None
        yield Author(spawn_id, spawn, "commit", numbers, its_commits[0].id)


def _made(project: Project, spawn: Spawn, commit: commits.Commit) -> bool:
    """Whether this spawn made a commit that names its id. Another clone may have a spawn with the same id."""
    if Folder.of(project, spawn.id).facts().head in (commit.id, commit.trailer(commits.SOURCE) or commit.id):
        return True
    _, _, author_date = commit.author
    written = _seconds(author_date)
    return _seconds(spawn.started_at) <= written <= (_seconds(spawn.finished_at) or written)


def _by_diff(project: Project, lines: Sequence[str], origins: dict[int, Origin], foreign: set[int]) -> Iterator[Author]:
    """The authors among spawns in the shared checkout or with a pull request, found by the lines that their diffs add.

    Any other spawn is no candidate: its work arrives by a merge, which leaves a trailer. The `foreign` lines have a
    trailer, and so can only be from a pull request.
    """
    origins = dict(origins)
    top = git.require(project.root, "`why`").top
    paths = {origin.path for origin in origins.values()}
    latest = max(origin.time for origin in origins.values())
    old_enough = (spawn for spawn in history.each(project) if _seconds(spawn.started_at) <= latest)
    for spawn in itertools.islice(old_enough, _MOST_SPAWNS_SEARCHED):
        folder = Folder.of(project, spawn.id)
        facts = folder.facts()
        if not ((facts.shared or spawn.pull_url) and facts.changed_files):
            continue
        numbers: list[int] = []
        for path in paths:
            if os.path.relpath(top / path, project.root) not in facts.changed_files:
                continue
            for number in blame.written_by(files.read_text(folder.diff) or "", path, lines):
                origin = origins.get(number)
                if origin and origin.path == path and origin.time >= _seconds(spawn.started_at):
                    numbers.append(number)
        if spawn.pull_url:
            numbers = [number for number in numbers if origins[number].commit]
        else:
            numbers = [number for number in numbers if number not in foreign]
        if not numbers:
            continue
        yield Author(
            spawn.id, spawn, "pull" if spawn.pull_url else "diff", sorted(numbers), origins[min(numbers)].commit
        )
        if spawn.pull_url:
            # The latest mend that wrote a line is its author.
            origins = {number: origin for number, origin in origins.items() if number not in numbers}


def _seconds(moment: str | None) -> float:
    """A stored time in seconds since the epoch, or 0 if there is none."""
    try:
        return datetime.fromisoformat(moment or "").timestamp()
    except ValueError:
        return 0
