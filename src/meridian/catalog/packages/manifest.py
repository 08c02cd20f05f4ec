"""`mars.toml`: the packages that a project, or a package, depends on."""

import re
import tomllib
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from meridian import schema
from meridian.catalog import packaged
from meridian.catalog.discovery import Dialect
from meridian.catalog.packages import lock, sources, versions
from meridian.catalog.packages.sources import Source
from meridian.config import toml
from meridian.errors import MeridianError, UsageError, suggest
from meridian.schema import Arg
from meridian.shapes import Json, as_object, as_text
from meridian.store import files
from meridian.text import nearest, one_line

FILE = packaged.MANIFEST
_TABLES = ("dependencies", "settings", "package")
_ALIAS_KEYS = ("model", "match", "exclude", "provider", "harness", "default_effort", "description", "prompting")
_LINKS = schema.Field("links", "list", (".claude",), Arg("The folders into which agents and skills are linked"))


class Filters(NamedTuple):
    """Which of a package's agents and skills to install."""

    agents: Annotated[Sequence[str], Arg("Install only these agents, and the skills that they name")] = ()
    skills: Annotated[Sequence[str], Arg("Install only these skills")] = ()
    exclude: Annotated[Sequence[str], Arg("Leave out these agents and skills")] = ()
    only_agents: Annotated[bool, Arg("Install all agents, and only the skills that they name")] = False
    only_skills: Annotated[bool, Arg("Install no agents")] = False
    plugins: Annotated[Sequence[str], Arg("Install only from these plugins")] = ()

    def checked(self) -> "Filters":
        """The filters with `a,b` split into names. Contradictory ones are refused."""
        if (self.only_skills and (self.only_agents or self.agents)) or (self.only_agents and self.skills):
            given = [name for name, value in self._asdict().items() if value and name not in ("exclude", "plugins")]
            raise UsageError(f"the filters {' and '.join(given)} contradict each other", "Keep one of them.")
        return self._replace(
            agents=_names(self.agents),
            skills=_names(self.skills),
            exclude=_names(self.exclude),
            plugins=_names(self.plugins),
        )


class _Location(NamedTuple):
    url: Annotated[str, Arg("A git URL, or owner/repo")] = ""
    path: Annotated[str, Arg("A folder, relative to this file")] = ""
    subpath: Annotated[str, Arg("The package's folder inside the source")] = ""
    version: Annotated[str, Arg("A tag, range, branch or commit, in quotes")] = ""


class _Reading(NamedTuple):
    dialect: Annotated[Dialect | None, Arg("The tool that its agents were written for; by default detected")] = None
    rename: Annotated[Mapping[str, str], Arg('New names, such as {"agents/coder.md" = "agents/builder.md"}')] = {}


class Dependency(NamedTuple):
    """One entry of a manifest."""

    name: str
    source: Source
    version: str = ""
    filters: Filters = Filters()
    written_path: str = ""
    parent: str = ""
    """The package that asks for it, with its version; empty for the project itself."""
    dialect: Dialect | None = None
    rename: Mapping[str, str] = {}
    """New destinations, by the package's own."""


class Manifest(NamedTuple):
    """A mars.toml, as text and parsed. A change returns a new one and writes nothing."""

    path: Path
    text: str = ""
    tables: Mapping[str, object] = {}

    @staticmethod
    def read(root: Path) -> "Manifest":
        path = root / FILE
        return Manifest(path, files.read_user_text(path) or "", toml.load(path)) if path.is_file() else Manifest(path)

    def dependencies(self, *, lenient: bool = False) -> list[Dependency]:
        """The checked entries. With `lenient`, which is for other people's packages, unknown keys are skipped."""
        if not lenient:
            self._refuse_misspelt_tables()
        with self._errors_at("dependencies"):
            entries = _table(self.tables.get("dependencies", {}))
        found: dict[str, Dependency] = {}
        for name, entry in entries.items():
            dependency = self._dependency(name, entry, lenient)
            if first := found.get(dependency.source.key):
                with self._errors_at("dependencies", name):
                    raise UsageError(f"{name} has the same source as {first.name}", "Join the two into one entry.")
            found[dependency.source.key] = dependency
        return list(found.values())

    def links(self) -> list[str]:
        """The folders into which agents and skills are linked."""
        with self._errors_at("settings", "links"):
            given = as_object(self.tables.get("settings")).get("links", _LINKS.default)
            return [sources.inner_path(each) for each in schema.check(_LINKS, given, "'links'")]

    def aliases(self) -> dict[str, Json]:
        """The tables under `[models]`, with the keys that we apply."""
        tables = {name: as_object(table) for name, table in as_object(self.tables.get("models")).items()}
        return {name: {key: table[key] for key in _ALIAS_KEYS if key in table} for name, table in tables.items()}

    def stated_dialect(self) -> Dialect | None:
        """The dialect that a package's author gives under `[package]`."""
        stated = as_object(self.tables.get("package")).get("dialect")
        return next((each for each in get_args(Dialect) if each == stated), None)

    def version(self) -> str:
        if version := as_text(as_object(self.tables.get("package")).get("version")):
            return version
        raise MeridianError(f"{self.path} gives no version", 'Add [package], and under it version = "0.1.0".')

    def with_version(self, version: str) -> "Manifest":
        document: Any = self._document()
        document["package"]["version"] = version
        return self._rewritten(tomlkit.dumps(document))

    def with_links(self, folders: Sequence[str]) -> "Manifest":
        document: Any = self._document()
        document.setdefault("settings", tomlkit.table())["links"] = list(folders)
        return self._rewritten(tomlkit.dumps(document))

    def with_entry(self, name: str, values: Json) -> "Manifest":
        """Set keys of one dependency; an empty value removes its key. Comments and layout stay."""
        document: Any = self._document()
        if "dependencies" not in document:
            document["dependencies"] = tomlkit.table(is_super_table=True)
        if name not in document["dependencies"]:
            inline = isinstance(document["dependencies"], InlineTable)
            document["dependencies"][name] = tomlkit.inline_table() if inline else tomlkit.table()
        for key, value in values.items():
            entry = document["dependencies"][name]
            if value and entry.get(key) != value:
                entry[key] = _inline(value) if as_object(value) else value
            elif not value and key in entry:
                del entry[key]
        return self._rewritten(tomlkit.dumps(document))

    def without(self, name: str) -> "Manifest":
        """The manifest without one dependency.

        Its whole-line comments stay, because the parser counts a comment above the next table as part of this one.
        """
        document: Any = self._document()
        entry = document["dependencies"][name]
        comments = re.findall(r"(?m)^[ \t]*#.*\n?", entry.as_string()) if isinstance(entry, Table) else []
        del document["dependencies"][name]
        before, after = self.text.splitlines(True), tomlkit.dumps(document).splitlines(True)
        # The comments go back at the first line that differs, which is where the entry was.
        at = next((n for n, line in enumerate(after) if n >= len(before) or before[n] != line), len(after))
        return self._rewritten("".join([*after[:at], *comments, *after[at:]]))

    def _refuse_misspelt_tables(self) -> None:
        """Refuse a table whose name is nearly one of ours. A misspelt [dependencies] would uninstall everything."""
        for key in self.tables.keys() - _TABLES:
            if nearest(key, _TABLES, 0.75):
                with self._errors_at(key):
                    raise UsageError(f"unknown table '{one_line(key, 60)}'", suggest(key, _TABLES))

    def _rewritten(self, text: str) -> "Manifest":
        try:
            return Manifest(self.path, text, tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise self._uneditable(error) from None

    def _uneditable(self, error: Exception) -> MeridianError:
        return MeridianError(f"{self.path} cannot be edited: {error}", "Edit it yourself; run `meridian mars sync`.")

    def _document(self) -> tomlkit.TOMLDocument:
        try:
            return tomlkit.parse(self.text)
        except TOMLKitError as error:
            raise self._uneditable(error) from None

    def _dependency(self, name: str, entry: object, lenient: bool) -> Dependency:
        known = [*schema.fields(_Location), *schema.fields(Filters), *schema.fields(_Reading)]
        with self._errors_at("dependencies", name):
            check_name(name)
            table = _table(entry)
        values: Json = {}
        for key, value in table.items():
            if not lenient or key in (field.name for field in known):
                with self._errors_at("dependencies", name, key):
                    values |= schema.check_all(known, {key: value})
        location = _Location(**{key: values.pop(key).strip() for key in _Location._fields if key in values})
        dialect, rename = _Reading(**{key: values.pop(key) for key in _Reading._fields if key in values})
        with self._errors_at("dependencies", name, "rename"):
            rename = dict(check_rename(old, new) for old, new in rename.items())
        with self._errors_at("dependencies", name):
            version, filters = versions.check(location.version), Filters(**values).checked()
            return Dependency(name, self._source_at(location), version, filters, location.path, "", dialect, rename)

    def _source_at(self, location: _Location) -> Source:
        if bool(location.url) == bool(location.path):
            raise UsageError("a dependency needs either url or path", 'Give one: url = "owner/repo" or path = "team".')
        if location.url:
            return Source(sources.git_url(location.url), subpath=sources.inner_path(location.subpath))
        if versions.check(location.version):
            raise UsageError("a folder has no versions", 'Remove version, or write url = "file:///FOLDER".')
        return sources.folder(self.path.parent, location.path, location.subpath)

    @contextmanager
    def _errors_at(self, *keys: str) -> Generator[None, None, None]:
        """Put the file and the line of these keys in front of any UsageError in the block."""
        try:
            yield
        except UsageError as error:
            raise MeridianError(f"{toml.locate(self.path, keys)}: {error.cause}", error.next_step) from None


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"'{one_line(name, 60)}' cannot name a package", "Use letters, digits, dots and dashes.")
    return name


def check_rename(old: str, new: str) -> tuple[str, str]:
    """The two destinations of a rename. The new one may be only a name."""
    old = old.rstrip("/")
    kind = old.partition("/")[0]
    name = new.rstrip("/").removeprefix(f"{kind}/").removesuffix(".md")
    if not (lock.DESTINATION.fullmatch(old) and re.fullmatch(r"\w[\w.-]{0,99}", name)):
        raise UsageError(
            f"'{one_line(old, 60)}' cannot be renamed to '{one_line(new, 60)}'",
            "Write them as agents/NAME.md or skills/NAME, with letters, digits, dots and dashes.",
        )
    return old, f"agents/{name}.md" if kind == "agents" else f"skills/{name}"


def _inline(values: Json) -> InlineTable:
    table: Any = tomlkit.inline_table()
    table.update(values)
    return table


def _table(value: object) -> Json:
    if (table := as_object(value)) != value:
        raise UsageError("this must be a table", 'Write [dependencies.NAME], and under it url = "..." or path = "...".')
    return table


def _names(given: Sequence[str]) -> list[str]:
    return [name.strip() for each in given for name in each.split(",") if name.strip()]
