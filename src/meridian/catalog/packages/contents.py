"""The agents and skills in a package's folder, their checksums, and which of them a filter selects."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.catalog import frontmatter, tools
from meridian.catalog.packages import lock
from meridian.catalog.packages.manifest import Filters
from meridian.decoding import user_text
from meridian.errors import MeridianError, NotFound, suggest
from meridian.store import files

_MOST_FILES, _MOST_BYTES = 20_000, 200 << 20
# Opening a folder or running a skill's script leaves these, and neither is an edit.
_IGNORED_NAMES = (".DS_Store", "__pycache__")


class File(NamedTuple):
    """One file of an agent or a skill."""

    content: bytes
    executable: bool = False


Tree = Mapping[str, File]
"""A skill's files by their paths. An agent is one file, whose path is empty."""


class Package:
    """A package's folder. Nothing outside it is read, and a link inside it is read as the file that it leads to."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder.resolve()
        self._files_read = 0
        self._bytes_read = 0

    def destinations(self) -> list[str]:
        """Each agent and skill, by its path under `.agents/`: `agents/coder.md`, `skills/style`."""
        agents = files.names(self.inside(self._folder / "agents"))
        skills = files.names(self.inside(self._folder / "skills"))
        found = [f"agents/{name}" for name in agents if name.lower() != "readme.md"]
        for name in skills:
            path = self._folder / "skills" / name
            if os.path.lexists(path / "SKILL.md") or (path.is_symlink() and not path.exists()):
                found.append(f"skills/{name}")
        return [each for each in found if lock.DESTINATION.fullmatch(each) and each.isprintable()]

    def select(self, filters: Filters) -> set[str]:
        """The destinations that the filters select, with the skills that the selected agents name."""
        everything = self.destinations()
        agents = [each for each in everything if lock.kind_of(each) == "agent"]
        skills = [each for each in everything if lock.kind_of(each) == "skill"]
        if filters.agents or filters.skills:
            chosen = self._named("agent", filters.agents, agents) | self._named("skill", filters.skills, skills)
        elif filters.only_agents:
            chosen = set(agents)
        elif filters.only_skills:
            chosen = set(skills)
        else:
            chosen = set(everything)
        excluded = self.excluded(filters)
        chosen -= excluded
        needed = {f"skills/{name}" for agent in chosen.intersection(agents) for name in self._skills_of(agent)}
        return (chosen | needed.intersection(skills)) - excluded

    def excluded(self, filters: Filters) -> set[str]:
        return {each for each in self.destinations() if not _spellings(each).isdisjoint(filters.exclude)}

    def unmatched_exclusions(self, filters: Filters) -> list[str]:
        """The excluded names that match nothing in the package."""
        return sorted(set(filters.exclude).difference(*map(_spellings, self.destinations())))

    def read(self, destination: str) -> Tree:
        return dict(self._walk(self._folder / destination, "", ()))

    def inside(self, path: Path) -> Path:
        """The real path, which is refused if it leads out of the package or into its .git."""
        real = files.real_path(path)
        if not real:
            raise self._refusal(path, "leads through a loop of links")
        if not real.is_relative_to(self._folder) or ".git" in str(real.relative_to(self._folder)).lower().split("/"):
            raise self._refusal(path, "is a link that leads out of the package")
        return real

    def _walk(self, path: Path, relative: str, above: tuple[Path, ...]) -> Iterator[tuple[str, File]]:
        real = self.inside(path)
        self._files_read += 1
        if real.is_file():
            self._bytes_read += real.stat().st_size
        check_size(self.name, self._files_read, self._bytes_read)
        if real.is_file():
            yield relative, File(real.read_bytes(), bool(real.stat().st_mode & 0o100))
        elif not real.is_dir() or real in above or len(above) > 64:
            raise self._refusal(path, "is a broken link, a loop or a special file")
        else:
            for name in sorted(set(os.listdir(real)).difference([".git", *_IGNORED_NAMES])):
                yield from self._walk(path / name, os.path.join(relative, name), (*above, real))

    def _named(self, kind: str, names: Sequence[str], among: list[str]) -> set[str]:
        for name in names:
            if not any(name in _spellings(each) for each in among):
                raise NotFound(f"package {self.name} has no {kind} '{name}'", suggest(name, map(lock.name_of, among)))
        return {each for each in among if not _spellings(each).isdisjoint(names)}

    def _skills_of(self, agent: str) -> tuple[str, ...]:
        content = self.read(agent).get("", File(b"")).content
        try:
            return tools.names(frontmatter.parse(user_text(content, agent), Path(agent)), "skills")
        except MeridianError:
            # The file is installed as it is, and `agents list` says what is wrong with it.
            return ()

    def _refusal(self, path: Path, reason: str) -> MeridianError:
        return MeridianError(
            f"{path.relative_to(self._folder)} in package {self.name} {reason}; nothing was changed",
            "Leave that agent or skill out with --exclude NAME, or use another version.",
        )


def check_size(package: str, count: int, size: int) -> None:
    if count > _MOST_FILES or size > _MOST_BYTES:
        raise MeridianError(
            f"package {package} has over {_MOST_FILES} files or {_MOST_BYTES >> 20} MB",
            "Copy the agents and skills that you need into .agents/ instead.",
        )


def write_new(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if file.executable else 0o666), "wb") as handle:
        handle.write(file.content)


def checksum(tree: Tree) -> str:
    """A tree's checksum as mars computes it: for a folder, over one `path:checksum` line for each file."""
    if "" in tree:  # A single file.
        return _sha256(tree[""].content)
    lines = "".join(f"{path}:{_sha256(tree[path].content)}\n" for path in sorted(tree))
    return _sha256(os.fsencode(lines))


def _sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def checksum_at(path: Path) -> str | None:
    """The checksum of whatever is at a path now, or None if nothing is. Links are not followed."""
    return checksum(dict(_files_on_disk(path, ""))) if os.path.lexists(path) else None


def _files_on_disk(path: Path, relative: str) -> Iterator[tuple[str, File]]:
    if path.is_symlink():
        yield relative, File(b"\0link to " + os.fsencode(os.readlink(path)))
    elif path.is_dir():
        # A .git folder counts here: a repository that the user made holds work of theirs.
        for name in set(os.listdir(path)).difference(_IGNORED_NAMES):
            yield from _files_on_disk(path / name, os.path.join(relative, name))
    else:
        yield relative, File(path.read_bytes() if path.is_file() else b"\0special file")


def _spellings(destination: str) -> set[str]:
    """The names by which a filter may mean a destination."""
    return {lock.name_of(destination), destination, destination.removesuffix(".md"), destination.partition("/")[2]}
