"""What the `mars` commands do. Each change is the same three steps: resolve, plan, apply."""

import os
import shutil
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from meridian import notice
from meridian.catalog.discovery import Dialect
from meridian.catalog.packages import (
    contents,
    differences,
    lock,
    manifest,
    mirror,
    notes,
    overrides,
    plan,
    transaction,
    upgrades,
    users_files,
    versions,
)
from meridian.catalog.packages.lock import Lock
from meridian.catalog.packages.manifest import Filters, Manifest
from meridian.catalog.packages.plan import InstallPlan, Overwrites, Terms
from meridian.catalog.packages.resolve import Chosen, Registry
from meridian.catalog.packages.results import InstallResult, PackageVersions
from meridian.catalog.packages.sources import Source, inner_path
from meridian.errors import MeridianError, UsageError, unknown
from meridian.shapes import Json
from meridian.store import locks
from meridian.text import some


class Change(NamedTuple):
    """An install that has been planned and, unless it was a dry run, made."""

    result: InstallResult
    writes: Mapping[str, transaction.Content]
    touched: list[str]
    """The packages that were named, or whose files or dialects changed."""
    notes: list[str]


class Manager:
    """One project's packages. Its methods change only memory, until `install` applies them."""

    def __init__(self, root: Path, scratch: Path, *, repairing: bool = False) -> None:
        """With `repairing`, a lock that cannot be read counts as empty."""
        self.root = root
        self._manifest = Manifest.read(root)
        self._has_lost_lock = False
        try:
            self._lock = lock.read(root)
        except MeridianError:
            if not repairing:
                raise
            self._lock, self._has_lost_lock = Lock({}, {}, {}, {}), True
        self._added: set[str] = set()
        self._upgraded: set[str] = set()
        self._unlinked: list[str] = []
        self._overrides = overrides.read(root)
        self._overrides_text: str | None = None
        self._registry = Registry(scratch, (pin.release for pin in self._lock.packages.values()))

    def add(self, source: Source, version: str, filters: Filters, name: str | None, dialect: Dialect | None) -> None:
        """Add a package to the manifest.

        Adding one again changes only what is given: its version, its filters or its dialect. Plugins add up.
        """
        present = self._manifest.dependencies()
        same = next((each for each in present if each.source.key == source.key), None)
        name = manifest.check_name(name or (same.name if same else source.name))
        if taken := next((each for each in present if each.name == name and each is not same), None):
            raise MeridianError(
                f"clash: the package {name} already comes from {taken.source}",
                f"Add this one with --name OTHER, or first run `meridian mars remove {name}`.",
            )
        if same and same.name != name:
            raise MeridianError(f"{source} is already added, as {same.name}", "Leave out --name, or remove it first.")
        values: Json = {"url": source.url, "path": self._as_written(source.path), "subpath": source.subpath}
        if same and source.path:
            del values["path"]
        if version:
            values["version"] = versions.check(version)
            self._registry.forget(source)
        if any(filters):
            earlier = same.filters.plugins if same else ()
            values |= filters.checked()._asdict()
            values["plugins"] = list(dict.fromkeys([*earlier, *values["plugins"]]))
        if dialect:
            values["dialect"] = dialect
        self._manifest = self._manifest.with_entry(name, values)
        self._added.add(name)

    def remove(self, name: str, source: Source | None) -> str:
        """Remove the package with this name, or else from this source, and give its name."""
        present = self._manifest.dependencies()
        matches = [each for each in present if each.name == name]
        matches += [each for each in present if source and each.source.key == source.key]
        if not matches and name in self._lock.packages:
            raise MeridianError(f"{name} is installed because another package needs it", "Remove that package instead.")
        if not matches:
            raise unknown("package", name, (each.name for each in present))
        self._manifest = self._manifest.without(matches[0].name)
        return matches[0].name

    def unlock(self, names: Sequence[str]) -> None:
        """Let these packages, or all, move to the newest release that is allowed."""
        known = self._sources()
        for name in names or known:
            if name not in known:
                raise unknown("package", name, known)
            self._registry.forget(known[name])
            self._upgraded.add(name)

    def remove_plugins(self, name: str, plugins: Sequence[str]) -> bool:
        """Take plugins off a package's list. False if none would be left, in which case nothing is changed."""
        listed = self._dependency(name).filters.plugins
        for plugin in plugins:
            if plugin not in listed:
                raise unknown("plugin", plugin, listed, f"Only those added with --plugin can be removed from {name}.")
        if rest := [each for each in listed if each not in plugins]:
            self._manifest = self._manifest.with_entry(name, {"plugins": rest})
        return bool(rest)

    def start(self) -> None:
        """Have a manifest, though it may list no package."""
        if not self._manifest.text:
            self._manifest = self._manifest._replace(text="[dependencies]\n")

    def link(self, folder: str, *, is_wanted: bool) -> None:
        """Add a folder to those into which agents and skills are linked, or take it off."""
        present, folder = self._manifest.links(), inner_path(folder)
        if folder in ("", plan.MANAGED):
            raise UsageError(f"'{folder or '.'}' cannot be linked into", "Name a tool's folder, such as .cursor.")
        if not is_wanted and folder not in present:
            raise unknown("linked folder", folder, present)
        if not is_wanted:
            self._unlinked.append(folder)
        wanted = [each for each in dict.fromkeys([*present, folder]) if each not in self._unlinked]
        if wanted != present:
            self._manifest = self._manifest.with_links(wanted)

    def rename(self, old: str, new: str) -> None:
        """Install an agent or a skill under another name."""
        destination = self._lock.find(old)
        package = self._dependency(self._lock.items[destination].package)
        own = next((key for key, value in package.rename.items() if value == destination), destination)
        renames = dict([*package.rename.items(), manifest.check_rename(own, new)])
        self._manifest = self._manifest.with_entry(
            package.name, {"rename": {a: b for a, b in renames.items() if a != b}}
        )

    def override(self, name: str, folder: Path | None) -> None:
        """Read a package from a folder on this machine or, for None, from its source again."""
        known = self._sources() if folder else self._overrides
        if name not in known:
            raise unknown("package" if folder else "override", name, known)
        self._overrides.pop(name, None)
        if folder:
            self._overrides[name] = folder
        self._overrides_text = overrides.edited(self.root, name, self._as_written(str(folder)) if folder else None)

    def keep_edits(self, name: str | None) -> None:
        """Settle for the user's version of an edited item, or of all: its package's present version counts as seen."""
        offered = self._plan(self._resolve(), (), "edits")
        edited = [each for each in offered.overwritten if not name or each == self._lock.find(name)]
        for destination in edited:
            if contents.has_conflict_marks(self.root / plan.MANAGED / destination):
                raise MeridianError(
                    f"{plan.MANAGED}/{destination} still has conflict marks", "Finish editing it first."
                )
            seen = offered.lock.items[destination].source_checksum
            self._lock.items[destination] = self._lock.items[destination]._replace(source_checksum=seen)

    def needed_by(self, name: str) -> list[str]:
        """The packages that need this one. Empty if the project asks for it itself."""
        if any(each.name == name for each in self._manifest.dependencies()):
            return []
        return [each.parent for each in chosen.wanted_by] if (chosen := self._resolve().get(name)) else []

    def install(self, *, dry_run: bool = False, frozen: bool = False, force: bool = False) -> Change:
        """Make the project match its manifest.

        With `frozen`, the lock must already be right. With `force`, the user's edits are set aside and replaced.
        """
        if not (self._manifest.text or self._manifest.path.exists()):
            raise MeridianError(f"there is no {self._manifest.path}", "Begin with `meridian mars add SOURCE`.")
        chosen = self._resolve()
        renewed = set[str]() if frozen else differences.renewed(self._lock, chosen, self._added | self._upgraded)
        overwrites = "everything" if self._has_lost_lock else "edits"
        planned = self._plan(chosen, renewed, overwrites if force else "nothing")
        self._refuse_empty(chosen)
        if frozen:
            differences.require_none(self._lock, planned.lock)
        writes = planned.writes | users_files.rewrite(self.root, manifest.FILE, self._manifest.text)
        if not frozen:
            writes |= users_files.rewrite(self.root, lock.FILE, planned.lock.dumps())
        if self._overrides_text is not None:
            writes |= users_files.rewrite(self.root, overrides.FILE, self._overrides_text)
        warnings = [*planned.warnings, *self._standing_warnings(chosen)]
        if not dry_run:
            if planned.overwritten:
                folder = users_files.set_aside(self.root, planned.overwritten)
                warnings.append(f"your versions of {some(planned.overwritten, 8)} are now in {folder}.")
            transaction.apply(self.root, writes)
        result: InstallResult = {
            "packages": differences.of_packages(self._lock, chosen),
            "items": [{"path": f"{plan.MANAGED}/{each}", "action": action} for each, action in planned.actions.items()],
            "written": [name for name in (manifest.FILE, lock.FILE, overrides.FILE) if name in writes],
            "warnings": warnings,
            "dry_run": dry_run,
        }
        said = [*notes.of_dialects(self._lock, planned.lock)]
        for name in (name for name in chosen if name in self._added):
            said += notes.of_added(self.root, chosen[name])
        return Change(result, writes, differences.touched(self._lock, chosen, planned, self._added), said)

    def outdated(self) -> list[PackageVersions]:
        """Each git package: what is locked, what `upgrade` would take, and the newest that exists."""
        self.unlock([])  # No names means all.
        return [
            upgrades.status(self._registry, name, self._lock.release(name), each.release)
            for name, each in self._resolve().items()
            if each.release.source.url
        ]

    def held_back(self, names: Sequence[str]) -> list[str]:
        """A warning for each of these packages, or of all, that has a newer release than it may take."""
        asked = {name: each for name, each in self._resolve().items() if name in names or not names}
        return [note for name, each in asked.items() if (note := upgrades.held_back(self._registry, name, each))]

    def _dependency(self, name: str) -> manifest.Dependency:
        present = {each.name: each for each in self._manifest.dependencies()}
        if name not in present and (pin := self._lock.packages.get(name)):
            advice = f"Add it yourself first: `meridian mars add {pin.release.source.url or pin.written_path}`."
            raise MeridianError(f"{name} is installed because another package needs it", advice)
        if name not in present:
            raise unknown("package", name, present)
        return present[name]

    def _sources(self) -> dict[str, Source]:
        """The source of each package that is locked or listed."""
        locked = {name: pin.release.source for name, pin in self._lock.packages.items()}
        return locked | {each.name: each.source for each in self._manifest.dependencies()}

    def _resolve(self) -> dict[str, Chosen]:
        known = self._sources()
        self._registry.overrides = {known[name].key: path for name, path in self._overrides.items() if name in known}
        return self._registry.resolve(self._manifest.dependencies())

    def _plan(self, chosen: dict[str, Chosen], renewed: Collection[str], overwrites: Overwrites) -> InstallPlan:
        dialects: dict[str, Dialect | None] = {}
        for name, each in chosen.items():
            pin = self._lock.packages.get(name)
            recorded = pin.dialect if pin and name not in renewed else each.package.detected_dialect()
            dialects[name] = each.wanted_by[0].dialect or recorded
            if not dialects[name]:
                chosen[name] = each._replace(package=contents.Package(name, each.package.folder, only_top=True))
        return InstallPlan(
            self.root, self._lock, chosen, Terms(dialects, self._manifest.links(), self._unlinked, overwrites)
        )

    def _standing_warnings(self, chosen: Mapping[str, Chosen]) -> Iterator[str]:
        if self._has_lost_lock:
            yield f"{lock.FILE} could not be read, so each package is at the newest version that mars.toml allows."
            yield "Each package's dialect was detected anew, which can change the tools of its agents."
        for name, folder in self._overrides.items():
            if name in chosen:
                undo = f"`meridian mars override {name} --remove`"
                yield f"{name} is read from {folder}. Undo that with {undo} before you commit {lock.FILE}."

    def _as_written(self, path: str) -> str:
        """A folder's path for mars.toml. One in or beside the project is relative, so that it works in other clones."""
        return os.path.relpath(path, self.root) if path and Path(path).is_relative_to(self.root.parent) else path

    def _refuse_empty(self, chosen: Mapping[str, Chosen]) -> None:
        for name in self._added:
            package, release, _, _ = chosen[name]
            if not (package.destinations() or self._registry.get_dependencies(release)):
                raise MeridianError(
                    f"{release.source} has no agents, skills or dependencies",
                    "; ".join(["A package holds agents/NAME.md or a SKILL.md, in any --subpath", *package.remarks()])
                    + ".",
                )


@contextmanager
def opened(root: Path, *, repairing: bool = False) -> Generator[Manager, None, None]:
    """Give a project's Manager for a block. Only one is open at a time, since all projects share the cache."""
    mirror.cache().mkdir(parents=True, exist_ok=True)
    scratch = mirror.cache() / "scratch"
    with locks.locked(mirror.cache() / "flock"):
        # A command that was killed may have left a scratch folder behind.
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        if transaction.recover(root):
            notice.warn("an earlier install was interrupted; its changes have been undone")
        try:
            yield Manager(root, scratch, repairing=repairing)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
