"""Find the spawns behind the lines of a file: by commit trailers, and else by the diffs that spawns left."""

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

# Only this many of the spawns that are old enough have their diffs searched.
_SEARCHED = 5000


class Author(NamedTuple):
    spawn_id: str
    spawn: Spawn | None
    """None if the id comes from another clone's history."""
    basis: Literal["commit", "diff"]
    lines: list[int]
    commit: str | None


def find(project: Project, file: Path, lines: Sequence[str], wanted: Sequence[int]) -> list[Author]:
    """The spawns that wrote the `wanted` of a file's `lines`."""
    repository = git.require(file.parent, "`why`")
    origins = blame.origins(repository, str(file.relative_to(repository.top)), len(lines))
    left = {number: origins[number] for number in wanted}
    found = list(_by_trailer(project, repository, left))
    for author in found:
        for number in author.lines:
            del left[number]
    return found + list(_by_diff(project, lines, left)) if left else found


def _by_trailer(project: Project, repository: Repository, origins: dict[int, Origin]) -> Iterator[Author]:
    ids = {origin.commit for origin in origins.values() if origin.commit}
    made: dict[str, list[commits.Commit]] = {}
    for commit in commits.read(repository, "--no-walk", *ids) if ids else ():
        if spawn_id := commit.trailer(commits.SPAWN):
            made.setdefault(spawn_id, []).append(commit)
    for spawn_id, own in made.items():
        spawn, own_ids = history.get(project, spawn_id), {commit.id for commit in own}
        numbers = [number for number, origin in origins.items() if origin.commit in own_ids]
        is_ours = spawn and any(_made(project, spawn, commit) for commit in own)
        yield Author(spawn_id, spawn if is_ours else None, "commit", numbers, own[0].id)


def _made(project: Project, spawn: Spawn, commit: commits.Commit) -> bool:
    """Every clone has a p1, so a trailer counts as ours only if the commit is from that spawn's time."""
    if Folder.of(project, spawn.id).facts().head in (commit.id, commit.trailer(commits.SOURCE) or commit.id):
        return True
    written = _seconds(commit.author[2])
    return _seconds(spawn.started_at) <= written <= (_seconds(spawn.finished_at) or written)


def _by_diff(project: Project, lines: Sequence[str], origins: dict[int, Origin]) -> Iterator[Author]:
    top = git.require(project.root, "`why`").top
    names = {origin.path: os.path.relpath(top / origin.path, project.root) for origin in origins.values()}
    latest = max(origin.time for origin in origins.values())
    old_enough = (spawn for spawn in history.each(project) if _seconds(spawn.started_at) <= latest)
    for spawn, _ in zip(old_enough, range(_SEARCHED), strict=False):
        folder, began = Folder.of(project, spawn.id), _seconds(spawn.started_at)
        facts = folder.facts()
        # Work on a branch gets here by a merge, which leaves a trailer; one that was never merged wrote nothing.
        changed = facts.changed_files if facts.shared and facts.changed_files else ()
        numbers = sorted(
            number
            for path, local in names.items()
            if local in changed
            for number in blame.written_by(files.read_text(folder.diff) or "", path, lines)
            if number in origins and origins[number].path == path and origins[number].time >= began
        )
        if numbers:
            yield Author(spawn.id, spawn, "diff", numbers, origins[numbers[0]].commit)


def _seconds(moment: str | None) -> float:
    try:
        return datetime.fromisoformat(moment or "").timestamp()
    except ValueError:
        return 0
