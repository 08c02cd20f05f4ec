"""The agents and skills in a package's folder, their checksums, and which of them a filter selects."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from meridian.catalog import tools
from meridian.catalog.dialects import claude, detection
from meridian.catalog.discovery import Dialect
from meridian.catalog.frontmatter import Document
from meridian.catalog.packages import layout, lock, manifest
from meridian.catalog.packages.layout import Layout
from meridian.catalog.packages.manifest import Filters, Manifest
from meridian.catalog.packages.plugins import Plugin
from meridian.errors import MeridianError, NotFound, suggest
from meridian.shapes import as_object
from meridian.store import files
from meridian.text import is_under, some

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

    def __init__(self, name: str, folder: Path, *, only_top: bool = False) -> None:
        """With `only_top`, its contents are those that 0.1.0 saw."""
        self.name = name
        self.folder = folder.resolve()
        self._only_top = only_top
        self._files_read = 0
        self._bytes_read = 0

    @cached_property
    def manifest(self) -> Manifest:
        self.inside(self.folder / manifest.FILE)
        return Manifest.read(self.folder)

    @cached_property
    def layout(self) -> Layout:
        if self._only_top:
            return layout.at_top(self.folder, self.inside)
        folders = (Path(each.source.path, each.source.subpath) for each in self.manifest.dependencies(lenient=True))
        others = [str(each.relative_to(self.folder)) for each in folders if self.folder in each.parents]
        return layout.Search(self.name, self.folder, self.inside, others).layout()

    def destinations(self) -> list[str]:
        """Each agent and skill, by its path under `.agents/`: `agents/coder.md`, `skills/style`."""
        return list(self.layout.items)

    def plugin_names(self) -> list[str]:
        """The plugins that have an agent or a skill."""
        return [name for name, plugin in self.layout.plugins.items() if self._members(plugin)]

    def remarks(self) -> list[str]:
        """What a search of the package met and did not take."""
        left_out, flaws = list(self.layout.left_out), list(self.layout.flaws)
        remarks = [some(flaws)] if flaws else []
        if left_out:
            remarks.append(f"not taken for its agents or skills: {some(left_out)} (--subpath FOLDER installs a part)")
        if elsewhere := [name for name, plugin in self.layout.plugins.items() if plugin.elsewhere]:
            remarks.append(f"plugins in other repositories are not installed: {some(elsewhere)}")
        return remarks

    def unusable_parts(self, filters: Filters) -> list[str]:
        """What the package, or its chosen plugins, have besides agents and skills."""
        plugins = [each for name, each in self.layout.plugins.items() if name in filters.plugins or not filters.plugins]
        folders = [each.folder for each in plugins if each.folder is not None] + ([] if filters.plugins else [""])
        return [
            part
            for part, name in (("commands", "commands"), ("hooks", "hooks"), ("MCP servers", ".mcp.json"))
            if any(os.path.exists(self.folder / folder / name) for folder in folders)
        ]

    def folders_referred_to(self, destinations: Iterable[str]) -> list[str]:
        """The package's folders that these agents point into and that are not installed, such as `.opencode/context`.

        Only those in an agent's own tool's folder count. Any other path is probably one of the user's project.
        """
        found: set[str] = set()
        for agent in (each for each in destinations if lock.kind_of(each) == "agent"):
            top = self.layout.items[agent].path.partition("/")[0]
            if top.startswith("."):
                found.update(re.findall(rf"{re.escape(top)}/[\w-]+(?=/)", self._front_matter(agent).body))
        installed = [item.path for item in self.layout.items.values()]
        others = (each for each in found if not any(is_under(path, each) for path in installed))
        return sorted(each for each in others if os.path.isdir(self.folder / each))

    def detected_dialect(self) -> Dialect:
        if self.manifest.path.exists():
            return self.manifest.stated_dialect() or "mars"
        agents = [each for each, item in self.layout.items.items() if item.kind == "agents"]
        return detection.of_package([self._shown_dialect(each) for each in agents])

    def dialect_of(self, agent: str, usual: Dialect) -> Dialect:
        """An agent's dialect, where the package's is `usual`. A package may hold agents for several tools."""
        if self.manifest.path.exists():
            return detection.by_place(self.layout.items[agent].path) or usual
        return self._shown_dialect(agent) or usual

    def select(self, filters: Filters) -> set[str]:
        """The destinations that the filters select, with the skills that the selected agents name."""
        everything = self._in_plugins(filters.plugins) if filters.plugins else self.destinations()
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
        if chosen.issuperset(self.destinations()):
            return chosen
        needed = {f"skills/{name}" for agent in chosen.intersection(agents) for name in self._skills_of(agent)}
        return (chosen | needed.intersection(self.destinations())) - excluded

    def excluded(self, filters: Filters) -> set[str]:
        return {each for each in self.destinations() if not self._spellings(each).isdisjoint(filters.exclude)}

    def unmatched_exclusions(self, filters: Filters) -> list[str]:
        """The excluded names that match nothing in the package."""
        return sorted(set(filters.exclude).difference(*map(self._spellings, self.destinations())))

    def read(self, destination: str) -> Tree:
        path = self.layout.items[destination].path
        if path:
            return dict(self._walk(self.folder / path, "", ()))
        # A skill at the package's top has all of its files, but for hidden ones and those of its other items.
        others = {item.path.partition("/")[0] for item in self.layout.items.values()}
        names = [name for name in files.names(self.folder) if name not in (*others, *layout.NEVER_READ)]
        return dict(each for name in names for each in self._walk(self.folder / name, name, (self.folder,)))

    def inside(self, path: Path) -> Path:
        """The real path, which is refused if it leads out of the package or into its .git."""
        real = files.real_path(path)
        if not real:
            raise self._refusal(path, "leads through a loop of links")
        if not real.is_relative_to(self.folder) or ".git" in str(real.relative_to(self.folder)).lower().split("/"):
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
            if not any(name in self._spellings(each) for each in among):
                raise NotFound(f"package {self.name} has no {kind} '{name}'", suggest(name, map(lock.name_of, among)))
        return {each for each in among if not self._spellings(each).isdisjoint(names)}

    def _in_plugins(self, names: Sequence[str]) -> list[str]:
        found: list[str] = []
        for name in names:
            if not (plugin := self.layout.plugins.get(name)):
                raise NotFound(f"package {self.name} has no plugin '{name}'", suggest(name, self.plugin_names()))
            if plugin.elsewhere:
                raise MeridianError(
                    f"the plugin {name} is in another repository", f"Run `meridian mars add {plugin.elsewhere}`."
                )
            if not (members := self._members(plugin)):
                raise MeridianError(
                    f"the plugin {name} has no agents or skills", "Its commands, hooks and servers cannot be used here."
                )
            found += members
        return found

    def _members(self, plugin: Plugin) -> list[str]:
        return [each for each, item in self.layout.items.items() if any(map(plugin.holds, (item.path, *item.copies)))]

    def _spellings(self, destination: str) -> set[str]:
        """The names by which a filter may mean a destination, among them those of its file in the package."""
        path = self.layout.items[destination].path
        own = f"{destination.partition('/')[0]}/{os.path.basename(path)}"
        return {path, *lock.spellings(destination), *lock.spellings(own)}

    def _shown_dialect(self, agent: str) -> Dialect | None:
        return detection.by_place(self.layout.items[agent].path) or detection.by_keys(self._front_matter(agent))

    def _skills_of(self, agent: str) -> list[str]:
        """The skills that an agent loads or is offered."""
        document = self._front_matter(agent)
        groups = as_object(document.value("skills")) if not self._only_top else {}
        lists = [document.with_value("skills", each) for each in groups.values()] or [document]
        try:
            named = [
                name for each in lists for key in ("skills", "available-skills") for name in tools.names(each, key)
            ]
        except MeridianError:
            return []  # The file is installed as it is, and the summary says what is wrong with it.
        return [claude.own_name(name) for name in named]

    def _front_matter(self, agent: str) -> Document:
        path = self.folder / self.layout.items[agent].path
        try:
            text = files.read_text(path) if self.inside(path).is_file() else ""
        except MeridianError:
            text = ""  # It is refused if it is to be installed.
        return layout.document_of(text or "", agent)

    def _refusal(self, path: Path, reason: str) -> MeridianError:
        return MeridianError(
            f"{path.relative_to(self.folder)} in package {self.name} {reason}; nothing was changed",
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


def has_conflict_marks(path: Path) -> bool:
    """Whether an installed agent or skill has a line with which git marks a conflict."""
    return any(re.search(rb"(?m)^(<{7}|>{7}) ", file.content) for _, file in _files_on_disk(path, ""))


def _files_on_disk(path: Path, relative: str) -> Iterator[tuple[str, File]]:
    if path.is_symlink():
        yield relative, File(b"\0link to " + os.fsencode(os.readlink(path)))
    elif path.is_dir():
        # A .git folder counts here: a repository that the user made holds work of theirs.
        for name in set(os.listdir(path)).difference(_IGNORED_NAMES):
            yield from _files_on_disk(path / name, os.path.join(relative, name))
    else:
        yield relative, File(path.read_bytes() if path.is_file() else b"\0special file")
