"""`mars.lock`: the commit of each package, and the checksum of each agent and skill that we installed."""

import re
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import tomlkit

from meridian.catalog import packaged
from meridian.catalog.discovery import Dialect
from meridian.catalog.packages import sources, versions
from meridian.catalog.packages.sources import Source
from meridian.config import toml
from meridian.errors import MeridianError, UsageError, unknown
from meridian.shapes import Json, as_object, as_objects, as_text
from meridian.text import one_line

FILE = packaged.LOCK
DESTINATION = re.compile(r"agents/[^./\\\x00-\x1f][^/\\\x00-\x1f]*\.md|skills/[^./\\\x00-\x1f][^/\\\x00-\x1f]*")
_REBUILD_ADVICE = packaged.REBUILD_ADVICE


class Release(NamedTuple):
    """One state of a package. A folder has neither version nor commit."""

    source: Source
    version: str = ""
    commit: str = ""

    @property
    def label(self) -> str:
        """The version or, without one, the start of the commit."""
        return self.commit[:10] if self.version in ("", self.commit) else self.version


class Pin(NamedTuple):
    """A locked release. `written_path` is a folder's path as the lock spells it."""

    release: Release
    written_path: str = ""
    dialect: Dialect | None = None
    """That of most of its agents. A package that 0.1.0 installed has none."""


class Item(NamedTuple):
    """One installed agent or skill."""

    package: str
    version: str
    source_checksum: str
    installed_checksum: str
    """The checksum of what we last put in `.agents/`. Anything else that is found there is a local edit."""
    copies: tuple[str, ...] = ()
    """Checksums of the copies that a later mars made where we make links."""


class Lock(NamedTuple):
    """The contents of a mars.lock."""

    packages: dict[str, Pin]
    items: dict[str, Item]
    """By destination: `agents/coder.md`, `skills/style`."""
    dialects: dict[str, Dialect]
    """Each agent's, by its name."""
    aliases: dict[str, Json]
    """The packages' model aliases, as their mars.toml has them."""
    is_from_mars: bool = False
    """Whether it has the version that only mars writes."""

    def find(self, name: str) -> str:
        """The destination of the one agent or skill that a user means."""
        found = [each for each in self.items if name.removeprefix(".agents/").rstrip("/") in spellings(each)]
        if not found:
            raise unknown("agent or skill", name, map(name_of, self.items), "See `meridian mars list`.")
        if len(found) > 1:
            raise UsageError(f"{name} is both an agent and a skill", f"Write {' or '.join(found)}.")
        return found[0]

    def release(self, name: str) -> Release | None:
        """The release at which a package is locked, if it is."""
        return pin.release if (pin := self.packages.get(name)) else None

    def satisfies(self, name: str, source: Source, version: str) -> bool:
        """Whether a package is locked from this source, at a release that this version allows."""
        if not (pin := self.packages.get(name)):
            return False
        return pin.release.source.key == source.key and versions.allows(
            version, pin.release.version, pin.release.commit
        )

    def dumps(self) -> str:
        """The lock as TOML, in version 1 of the format."""
        packages = {
            name: _without_empty(
                url=release.source.url,
                path=written_path,
                subpath=release.source.subpath,
                version=release.version,
                commit=release.commit,
                dialect=dialect or "",
            )
            for name, (release, written_path, dialect) in sorted(self.packages.items())
        }
        items = {
            destination: _without_empty(
                source=item.package,
                kind=kind_of(destination),
                version=item.version,
                source_checksum=item.source_checksum,
                installed_checksum=item.installed_checksum,
                dest_path=destination,
            )
            for destination, item in sorted(self.items.items())
        }
        # These go before the items, so that a spawn can read them without parsing the rest.
        for_spawns = {
            packaged.DIALECTS_TABLE: dict(sorted(self.dialects.items())),
            packaged.ALIASES_TABLE: self.aliases,
        }
        present = {name: table for name, table in for_spawns.items() if table}
        return tomlkit.dumps({"version": 1, "dependencies": packages, **present, "items": items})


def kind_of(destination: str) -> Literal["agent", "skill"]:
    return "agent" if destination.startswith("agents/") else "skill"


def name_of(destination: str) -> str:
    name = destination.partition("/")[2]
    return name.removesuffix(".md") if kind_of(destination) == "agent" else name


def spellings(destination: str) -> set[str]:
    """The names by which a user may mean a destination."""
    return {name_of(destination), destination, destination.removesuffix(".md"), destination.partition("/")[2]}


def read(root: Path) -> Lock:
    path = root / FILE
    try:
        document = toml.load(path)
    except MeridianError as error:
        raise MeridianError(error.cause, _REBUILD_ADVICE) from None
    if document and document.get("version") not in (1, 3):
        raise MeridianError(
            f"{path} has version {document.get('version')!r}; versions 1 and 3 are known", _REBUILD_ADVICE
        )
    try:
        packages = {name: _pin(root, entry) for name, entry in _tables(document, "dependencies")}
        items = dict(_item(key, entry) for key, entry in _tables(document, "items"))
        aliases = dict(_tables(document, packaged.ALIASES_TABLE))
        return Lock(packages, items, packaged.dialects_in(document, path), aliases, document.get("version") == 3)
    except UsageError as error:
        raise MeridianError(f"{path}: {error.cause}", _REBUILD_ADVICE) from None


def _tables(document: Json, key: str) -> list[tuple[str, Json]]:
    """The named tables under a key, without `_self`: that is how mars lists a project's own agents."""
    entries = ((name, as_object(entry)) for name, entry in as_object(document.get(key)).items())
    return [(name, entry) for name, entry in entries if "_self" not in (name, entry.get("source"))]


def _pin(root: Path, entry: Json) -> Pin:
    url, path, subpath, commit = (as_text(entry.get(key)) for key in ("url", "path", "subpath", "commit"))
    dialect = next((each for each in get_args(Dialect) if each == entry.get("dialect")), None)
    if not url:
        return Pin(Release(sources.folder(root, path, subpath)), path, dialect)
    if commit and not versions.is_commit(commit):
        raise UsageError(f"'{one_line(commit, 70)}' is not a commit", _REBUILD_ADVICE)
    source = Source(sources.git_url(url), subpath=sources.inner_path(subpath))
    return Pin(Release(source, as_text(entry.get("version")), commit), dialect=dialect)


def _item(key: str, entry: Json) -> tuple[str, Item]:
    # Version 3 lists one output for each folder that has a copy; version 1 has only the copy in `.agents/`.
    outputs = as_objects(entry.get("outputs")) or [{"dest_path": key, **entry, "target_root": ".agents"}]
    sums = {as_text(each.get("target_root")): as_text(each.get("installed_checksum")) for each in outputs}
    main = next((each for each in outputs if each.get("target_root") in (".agents", ".mars")), outputs[0])
    destination = as_text(main.get("dest_path"))
    if not DESTINATION.fullmatch(destination):
        raise UsageError(f"'{one_line(destination, 80)}' is not an agent or a skill", _REBUILD_ADVICE)
    package, version, checksum = (as_text(entry.get(name)) for name in ("source", "version", "source_checksum"))
    return destination, Item(package, version, checksum, sums.pop(".agents", ""), tuple(sums.values()))


def _without_empty(**values: str) -> Json:
    return {key: value for key, value in values.items() if value}
