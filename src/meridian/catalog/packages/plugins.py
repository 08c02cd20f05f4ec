"""The plugins of a package, as the manifests of Claude Code and Copilot declare them."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from meridian.shapes import Json, as_list, as_object, as_objects, as_text
from meridian.store import files
from meridian.text import is_under, one_line, printable

MARKETPLACES = (".claude-plugin/marketplace.json", ".github/plugin/marketplace.json", "marketplace.json")
_MANIFESTS = (".claude-plugin/plugin.json", ".github/plugin/plugin.json", "plugin.json")


class Plugin(NamedTuple):
    """A named part of a package. Its paths start at the package's top, which is the empty path."""

    name: str
    folder: str | None
    """None if only what it declares belongs to it."""
    agents: tuple[str, ...] = ()
    """The files and folders that it declares."""
    skills: tuple[str, ...] = ()
    elsewhere: str = ""
    """For a plugin in another repository: the arguments of `mars add` that install it."""

    def holds(self, path: str) -> bool:
        return any(is_under(path, each) for each in (self.folder, *self.agents, *self.skills) if each is not None)


class Manifests:
    """The plugins of one package. `flaws` names each manifest that cannot be read, and each path that is not there."""

    def __init__(self, top: Path, folders: Iterable[str], inside: Callable[[Path], Path]) -> None:
        """`folders` are all of the package's folders, and `inside` refuses a path that leads out of it."""
        self._top, self._inside = top, inside
        self.flaws: list[str] = []
        self.plugins = {plugin.name: plugin for plugin in self._listed()}
        known = {plugin.folder for plugin in self.plugins.values()} | ({""} if self.plugins else set[str]())
        for folder in folders:
            is_plugin = posixpath.dirname(folder) == "plugins" or (folder not in known and self._manifest(folder))
            if is_plugin and folder not in known and not os.path.basename(folder).startswith("."):
                plugin = self._plugin(folder, {})
                self.plugins.setdefault(plugin.name, plugin)

    def _listed(self) -> Iterator[Plugin]:
        marketplace = self._first("", MARKETPLACES)
        base = as_text(as_object(marketplace.get("metadata")).get("pluginRoot"))
        entries = [entry for entry in as_objects(marketplace.get("plugins")) if _name(entry)]
        folders = [self._path(as_text(entry.get("source")), (base, "")) for entry in entries]
        sharing = Counter(folders)
        for entry, folder in zip(entries, folders, strict=True):
            if source := as_object(entry.get("source")):
                yield Plugin(_name(entry), None, elsewhere=_arguments(source))
            elif folder is not None:
                plugin = self._plugin(folder, entry)
                # Plugins that share a folder are told apart by what they declare.
                is_told_apart = sharing[folder] > 1 and (plugin.agents or plugin.skills)
                yield plugin._replace(folder=None) if is_told_apart else plugin

    def _plugin(self, folder: str, entry: Json) -> Plugin:
        own = self._manifest(folder)
        tables = [entry, own, *as_objects(list(as_object(own.get("extensions")).values()))]
        name = _name(entry) or _name(own) or posixpath.basename(folder) or self._top.name
        return Plugin(name, folder, self._declared(tables, "agents", folder), self._declared(tables, "skills", folder))

    def _declared(self, tables: list[Json], key: str, folder: str) -> tuple[str, ...]:
        found: list[str] = []
        for written in (each for table in tables for each in as_list(table.get(key)) or [table.get(key)]):
            if not isinstance(written, str):
                continue
            # Copilot's collection keeps its plugins' files at the top, and names NAME.agent.md as NAME.md.
            spellings = (written.removesuffix("SKILL.md"), written.removesuffix(".md") + ".agent.md")
            paths = (self._path(each, (folder, "")) for each in spellings)
            if (path := next((each for each in paths if each is not None), None)) is None:
                self.flaws.append(
                    f"the manifest of {folder or 'the package'} names {one_line(written)}, which is not there"
                )
            else:
                found.append(path)
        return tuple(found)

    def _path(self, written: str, starts: Iterable[str]) -> str | None:
        """A path of a manifest, from the first of these folders in which it exists. None if it leaves the package."""
        for start in starts:
            path = posixpath.normpath(posixpath.join(start, written.replace("\\", "/")))
            if path.split("/")[0] not in ("", "..") and os.path.exists(self._top / path):
                return "" if path == "." else path
        return None

    def _manifest(self, folder: str) -> Json:
        return self._first(folder, _MANIFESTS)

    def _first(self, folder: str, names: Iterable[str]) -> Json:
        """The content of the first of these files that a folder has."""
        for name in (posixpath.join(folder, each) for each in names):
            if os.path.isfile(path := f"{self._top}/{name}"):
                try:
                    return as_object(json.loads(files.read_user_text(self._inside(Path(path))) or "", strict=False))
                except (ValueError, RecursionError) as error:
                    self.flaws.append(f"{name} was not read, since it is not valid JSON: {error}")
        return {}


def _name(table: Json) -> str:
    return printable(as_text(table.get("name"))).strip()


def _arguments(source: Json) -> str:
    place = as_text(source.get("repo")) or as_text(source.get("url")) or "SOURCE"
    subpath = as_text(source.get("path"))
    return one_line(f"{place} --subpath {subpath}" if subpath else place, 300)
