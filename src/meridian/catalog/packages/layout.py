"""Find the agents and skills in a package's folder, wherever it keeps them, and give each a name of its own.

A skill is a folder with a SKILL.md. An agent is a Markdown file with front matter below a folder called `agents`, or
one that a manifest declares. A package with no such agent may keep them anywhere, if each has a name and a description.
A file beside such agents, and named like one, needs no front matter.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.catalog import frontmatter
from meridian.catalog.dialects.detection import COPILOT_SUFFIXES
from meridian.catalog.frontmatter import Document
from meridian.catalog.packages import lock, manifest
from meridian.catalog.packages.plugins import Manifests, Plugin
from meridian.decoding import decode
from meridian.errors import MeridianError
from meridian.shapes import as_text
from meridian.store import files
from meridian.text import is_under, plain_newlines

Kind = Literal["agents", "skills"]

NEVER_READ = (".git", ".meridian", ".mars", ".mars-install", ".venv", "venv", "node_modules", "__pycache__")
_DEEPEST = 8
_MOST_FOLDERS = 20_000
_HOMES: dict[Kind, tuple[str, ...]] = {
    "agents": ("agents", "agent", "subagents", "sub-agents", "chatmodes"),
    "skills": ("skills", "skill"),
}
# What lies below these is about the package, or is for a tool's other features.
_NOT_CONTENT = r"(?i)_*(docs?|website|tests?|evals?|examples?|samples?|fixtures?|templates?|commands?|vendor)_*"
_NOT_AGENTS = r"(?i)\..*|(prompts?|instructions|rules|hooks|workflows|output-styles|references?|memory)"
_AGENT_FILE = r"[a-z0-9][a-z0-9_-]*\.md"
_DOCUMENTS = r"(?i)(readme|agents|claude|gemini|contributing|changelog|license|index|skill|_?template)([._-]\w\w)?\.md"


class Item(NamedTuple):
    """An agent's file or a skill's folder."""

    kind: Kind
    path: str
    """From the package's top, which is the empty path."""
    copies: tuple[str, ...] = ()
    """The other paths at which the package has the same."""

    @property
    def is_at_top(self) -> bool:
        """Whether it is directly in the package's own `agents/` or `skills/`."""
        return posixpath.dirname(self.path) == self.kind


class Layout(NamedTuple):
    items: dict[str, Item]
    """By destination."""
    plugins: Mapping[str, Plugin] = {}
    left_out: Sequence[str] = ()
    """The paths that look like agents or skills, and are not taken for the package's."""
    flaws: Sequence[str] = ()
    """What is wrong in its manifests."""


def at_top(top: Path, inside: Callable[[Path], Path]) -> Layout:
    """Only `agents/NAME.md` and `skills/NAME/`, which is all that 0.1.0 installed."""
    found = [Item("agents", f"agents/{name}") for name in files.names(inside(top / "agents"))]
    for name in files.names(inside(top / "skills")):
        path = top / "skills" / name
        if os.path.lexists(path / "SKILL.md") or (path.is_symlink() and not path.exists()):
            found.append(Item("skills", f"skills/{name}"))
    return Layout(
        {each.path: each for each in found if _can_install(each.path) and each.path.lower() != "agents/readme.md"}
    )


class Search:
    """One search of a package's folder. `others` are the folders of other packages inside it."""

    def __init__(self, name: str, top: Path, inside: Callable[[Path], Path], others: Sequence[str]) -> None:
        self._name, self._top, self._inside = name, top, inside
        self._others = list(others)
        self._folders: list[str] = []
        self._left_out: list[str] = []
        self._candidates = list(self._walk("", is_linked=False))
        self._manifests = Manifests(top, self._folders, inside)
        self._plugins = list(self._manifests.plugins.values())

    def layout(self) -> Layout:
        certain = [each for each in at_top(self._top, self._inside).items.values() if not self._is_document(each)]
        rest = [each for each in self._candidates if each not in certain]
        found = [*certain, *(each for each in rest if self._is_in_its_place(each))]
        if not any(each.kind == "agents" and not each.path.startswith(".") for each in found):
            found += [each for each in rest if each not in found and self._is_stray_agent(each)]
        found += self._bare_agents(found, rest)
        items = self._named(self._distinct(self._without_tooling(found, certain)))
        # A file beside the agents is probably meant as one, though it was not taken.
        homes = {posixpath.dirname(each.path) for each in items.values() if each.kind == "agents"} - {""}
        beside = (each for each in rest if each.kind == "agents" and posixpath.dirname(each.path) in homes)
        self._left_out += (each.path for each in beside if each not in found and not self._is_document(each))
        taken = {path for each in items.values() for path in (each.path, *each.copies)}
        left_out = [path for path in sorted(set(self._left_out) - taken) if not self._links_into(path, taken)]
        return Layout(items, self._manifests.plugins, left_out, list(dict.fromkeys(self._manifests.flaws)))

    def _links_into(self, path: str, taken: set[str]) -> bool:
        """Whether a path only leads, by a link, to an item that is taken or to a part of one."""
        real = files.real_path(self._top / path / "SKILL.md")
        if not (real and real.is_relative_to(self._top)) or real.parent == self._top / path:
            return False
        return not taken.isdisjoint(map(str, real.relative_to(self._top).parents))

    def _walk(self, folder: str, *, is_linked: bool) -> Iterator[Item]:
        """Each skill, and each Markdown file outside of skills. A link is followed if it stays in the package."""
        self._folders.append(folder)
        if len(self._folders) > _MOST_FOLDERS:
            raise MeridianError(f"package {self._name} has over {_MOST_FOLDERS} folders", "Add --subpath FOLDER.")
        entries = sorted(os.scandir(self._top / folder), key=lambda entry: entry.name)
        names = {entry.name.lower() for entry in entries}
        if folder and manifest.FILE in names:
            self._others.append(folder)
        page = next((entry for entry in entries if entry.name.lower() == "skill.md"), None)
        if page and page.is_symlink() and not os.path.exists(page):
            self._left_out.append(folder or page.name)  # A link to a skill that has since moved.
        elif page:
            yield Item("skills", folder)
            if folder and ".claude-plugin" not in names and posixpath.basename(folder) not in _HOMES["skills"]:
                return
        for entry in entries:
            path, is_link = posixpath.join(folder, entry.name), entry.is_symlink()
            if entry.name in NEVER_READ or (is_link and not self._can_follow(path)):
                continue
            if entry.is_dir() and path.count("/") < _DEEPEST and not (is_link and is_linked):
                yield from self._walk(path, is_linked=is_linked or is_link)
            elif entry.is_file() and entry.name.lower().endswith(".md") and entry.name.lower() != "skill.md":
                yield Item("agents", path)

    def _can_follow(self, link: str) -> bool:
        try:
            return not (self._top / link).is_relative_to(self._inside(self._top / link))
        except MeridianError:
            return False

    def _is_in_its_place(self, item: Item) -> bool:
        declared = [path for each in self._plugins for path in (each.agents if item.kind == "agents" else each.skills)]
        if item.path in declared:
            return True
        above = self._folders_above(item)
        home = next((n for n, folder in enumerate(above) if folder.lower() in _HOMES[item.kind]), None)
        is_declared = any(path and is_under(item.path, path) for path in declared)
        is_copilots = item.path.lower().endswith(COPILOT_SUFFIXES)
        if item.kind == "agents" and (
            (home is None and not is_declared and not is_copilots) or self._is_document(item)
        ):
            return False
        is_content = is_declared or self._is_content(item, above[:home])
        is_described = item.kind == "skills" or is_copilots or frontmatter.has_front_matter(self._text(item))
        if is_content != is_described:
            self._left_out.append(item.path)
        return is_content and is_described

    def _folders_above(self, item: Item) -> list[str]:
        """The folders from the item's plugin, or from the package's top, down to the item. A skill's own counts."""
        tops = [each.folder for each in self._plugins if each.folder and is_under(item.path, each.folder)]
        folders = item.path.removeprefix(max(tops, key=len, default="")).strip("/").split("/")
        return folders if item.kind == "skills" else folders[:-1]

    def _is_content(self, item: Item, folders: list[str]) -> bool:
        is_anothers = any(is_under(item.path, other) for other in self._others)
        return not is_anothers and not any(re.fullmatch(_NOT_CONTENT, folder) for folder in folders)

    def _is_stray_agent(self, item: Item) -> bool:
        above = self._folders_above(item)
        if item.kind != "agents" or self._is_document(item) or any(re.fullmatch(_NOT_AGENTS, each) for each in above):
            return False
        if Item("skills", "") in self._candidates:  # Then the package's other files are that skill's.
            return False
        document = self._document(item)
        if not (document.value("name") and document.value("description")):
            return False
        self._left_out.append(item.path)  # It is taken off this list if it is installed.
        return self._is_content(item, above)

    def _bare_agents(self, found: list[Item], rest: list[Item]) -> list[Item]:
        """The files without front matter that lie beside agents. Where agents are marked or declared, none counts."""
        declared = {path for each in self._plugins for path in each.agents}
        unmarked = (each.path for each in found if each.kind == "agents" and not each.path.endswith(COPILOT_SUFFIXES))
        homes = {posixpath.dirname(path) for path in unmarked if path not in declared} - {""}
        beside = (each for each in rest if each.kind == "agents" and posixpath.dirname(each.path) in homes)
        return [
            each
            for each in beside
            if each not in found
            and re.fullmatch(_AGENT_FILE, posixpath.basename(each.path))
            and not (self._is_document(each) or frontmatter.has_front_matter(self._text(each)))
        ]

    def _is_document(self, item: Item) -> bool:
        """Whether it is a README or the like. One with a description is an agent that happens to have that name."""
        name = posixpath.basename(item.path)
        if item.kind == "skills" or not re.fullmatch(_DOCUMENTS, name):
            return False
        return name.lower().startswith("readme") or not self._document(item).value("description")

    def _without_tooling(self, found: list[Item], certain: list[Item]) -> list[Item]:
        """Where a package has its own `agents/` or `skills/`, those in one such as `.claude/` serve its authors."""
        has_manifest = (self._top / manifest.FILE).exists()
        published = {each.kind for each in found if each in certain or each.path.startswith(f"{each.kind}/")}
        tooling = [
            each
            for each in found
            if each.path.startswith(".") and (each.kind in published or (has_manifest and published))
        ]
        self._left_out += (each.path for each in tooling)
        return [each for each in found if each not in tooling]

    def _distinct(self, found: list[Item]) -> list[Item]:
        """The items without links to them, and without copies. A hidden folder's item of a known name is a copy."""
        distinct: list[Item] = []
        index: dict[object, int] = {}
        for item in sorted(found, key=lambda each: (not each.is_at_top, _is_hidden(each), each.path)):
            name = (item.kind, self._plain_name(item).casefold())
            same = index.get((name, self._text(item)), index.get(name) if _is_hidden(item) else None)
            if same is None or item.is_at_top:
                index.setdefault(name, len(distinct))
                index[name, self._text(item)] = len(distinct)
                distinct.append(item)
            else:
                distinct[same] = distinct[same]._replace(copies=(*distinct[same].copies, item.path))
        return distinct

    def _named(self, items: list[Item]) -> dict[str, Item]:
        """Each item by its destination. Those whose files have one name get their own names, or else their plugins'."""
        plain = {item: _destination(item.kind, self._plain_name(item)) for item in items}
        counts = Counter(each.casefold() for each in plain.values())
        named: dict[str, Item] = {}
        taken: set[str] = set()
        for item in sorted(items, key=lambda each: not (each.is_at_top or counts[plain[each].casefold()] == 1)):
            is_first_choice = item.is_at_top or counts[plain[item].casefold()] == 1
            names = [self._plain_name(item)] if is_first_choice else [self._declared_name(item), self._plain_name(item)]
            offered = (_destination(item.kind, name) for name in (*names, *self._longer_names(item)) if name)
            if destination := next(
                (each for each in offered if each.casefold() not in taken and _can_install(each)), ""
            ):
                named[destination] = item
                taken.add(destination.casefold())
            else:
                self._left_out.append(item.path)
        return named

    def _longer_names(self, item: Item) -> Iterator[str]:
        """The item's name with the nearest folder above it in front, then the two nearest, and so on."""
        above = [each.lstrip(".") for each in item.path.split("/")[:-1] if each.lower() not in _HOMES[item.kind]]
        for start in reversed(range(len(above))):
            yield "-".join([*above[start:], self._plain_name(item)])

    def _plain_name(self, item: Item) -> str:
        name = posixpath.basename(item.path)
        if item.kind == "agents":
            return re.sub(r"(?i)(\.agent|\.chatmode)?\.md$", "", name)
        return name if name and name not in _HOMES["skills"] else self._declared_name(item) or self._name

    def _declared_name(self, item: Item) -> str:
        """The name in its front matter, if that can be a file's name."""
        name = as_text(self._document(item).value("name")).strip()
        return name if re.fullmatch(r"\w[\w.-]{0,99}", name) else ""

    def _document(self, item: Item) -> Document:
        return document_of(self._text(item), item.path)

    def _text(self, item: Item) -> str:
        """An agent's file, or a skill's SKILL.md. Empty if it cannot be read, which installing it then reports."""
        path = self._top / item.path
        try:
            if item.kind == "skills":
                path /= next((each for each in files.names(self._inside(path)) if each.lower() == "skill.md"), "")
            return plain_newlines(decode(path.read_bytes())) if self._inside(path).is_file() else ""
        except MeridianError:
            return ""


def document_of(text: str, path: str) -> Document:
    """A file's front matter, which is empty if it cannot be parsed. The file is installed anyway, and then named."""
    try:
        return frontmatter.parse(text, Path(path))
    except MeridianError:
        return Document(Path(path), {}, "")


def needed(paths: Iterable[str]) -> set[str]:
    """Those of a repository's files that a search could read or install."""
    readable = [path for path in paths if set(path.split("/")).isdisjoint(NEVER_READ) or path.startswith("skills/")]
    skills = {posixpath.dirname(path) for path in readable if posixpath.basename(path).lower() == "skill.md"}
    manifests = (manifest.FILE, "plugin.json", "marketplace.json", "hooks.json", "hook.toml", ".mcp.json")
    return {
        path
        for path in readable
        if path.lower().endswith(".md")
        or posixpath.basename(path) in manifests
        or path.split("/")[0] in _HOMES
        or not skills.isdisjoint("/".join(path.split("/")[:depth]) for depth in range(path.count("/") + 1))
    }


def _is_hidden(item: Item) -> bool:
    return "/." in f"/{item.path}"


def _destination(kind: Kind, name: str) -> str:
    return f"agents/{name}.md" if kind == "agents" else f"skills/{name}"


def _can_install(destination: str) -> bool:
    return bool(lock.DESTINATION.fullmatch(destination)) and destination.isprintable()
