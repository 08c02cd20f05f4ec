"""What the `mars` commands do. Each change is the same three steps: resolve, plan, apply."""

import os
import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from meridian import notice
from meridian.catalog.packages import contents, lock, manifest, mirror, plan, transaction, versions
from meridian.catalog.packages.contents import File
from meridian.catalog.packages.lock import Lock, Release
from meridian.catalog.packages.manifest import Filters, Manifest
from meridian.catalog.packages.plan import InstallPlan
from meridian.catalog.packages.resolve import Chosen, Registry
from meridian.catalog.packages.results import InstallResult, PackageChange, PackageList, PackageVersions
from meridian.catalog.packages.sources import Source
from meridian.errors import MeridianError, unknown
from meridian.shapes import Json
from meridian.store import files, locks
from meridian.text import encode


class Manager:
    """One project's packages. `add`, `remove` and `unlock` change only memory, until `install` applies them."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self._root = root
        self._manifest, self._lock = Manifest.read(root), lock.read(root)
        self._added: set[str] = set()
        self._registry = Registry(scratch, (pin.release for pin in self._lock.packages.values()))

    def add(self, source: Source, version: str, filters: Filters, name: str | None) -> None:
        """Add a package to the manifest.

        Adding one again changes only what is given: its version, its filters or both.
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
            values |= filters.checked()._asdict()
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
        known = {name: pin.release.source for name, pin in self._lock.packages.items()}
        known |= {each.name: each.source for each in self._manifest.dependencies()}
        for name in names or known:
            if name not in known:
                raise unknown("package", name, known)
            self._registry.forget(known[name])

    def install(self, *, dry_run: bool = False, frozen: bool = False) -> InstallResult:
        """Make the project match its manifest, and say what changed. With `frozen`, the lock must already be right."""
        if not (self._added or self._manifest.path.exists()):
            raise MeridianError(f"there is no {self._manifest.path}", "Begin with `meridian mars add SOURCE`.")
        chosen = self._registry.resolve(self._manifest.dependencies())
        self._refuse_empty(chosen)
        planned = InstallPlan(self._root, self._lock, chosen, self._manifest.links())
        if frozen:
            self._refuse_stale(planned.lock)
        writes = planned.writes | self._rewrite(manifest.FILE, self._manifest.text)
        if not frozen:
            writes |= self._rewrite(lock.FILE, planned.lock.dumps())
        if not dry_run:
            transaction.apply(self._root, writes)
        return {
            "packages": self._package_changes(chosen),
            "items": [{"path": f"{plan.MANAGED}/{each}", "action": action} for each, action in planned.actions.items()],
            "written": [name for name in (manifest.FILE, lock.FILE) if name in writes],
            "warnings": planned.warnings,
            "dry_run": dry_run,
        }

    def outdated(self) -> list[PackageVersions]:
        """Each git package: what is locked, what `upgrade` would take, and the newest that exists."""
        self.unlock([])  # No names means all.
        chosen = self._registry.resolve(self._manifest.dependencies())
        return [self._version_status(name, each.release) for name, each in chosen.items() if each.release.source.url]

    def held_back(self, names: Sequence[str]) -> list[str]:
        """A warning for each of these packages, or of all, that has a newer release than it may take."""
        notes: list[str] = []
        for name, (_, release, wanted_by) in self._registry.resolve(self._manifest.dependencies()).items():
            if (name in names or not names) and (newer := self._newer(release)):
                demands = (
                    f"{each.parent or 'mars.toml'} asks for {each.version}" for each in wanted_by if each.version
                )
                notes.append(f"{name} has {newer.label}, but {' and '.join(demands) or 'its dependencies conflict'}.")
        return notes

    def _version_status(self, name: str, allowed: Release) -> PackageVersions:
        locked, newer = self._locked(name), self._newer(allowed)
        # A branch or a tag that has moved keeps its name, so only the commits tell the two apart.
        moved = locked is not None and locked.label == allowed.label and locked.commit != allowed.commit

        def shown(release: Release) -> str:
            return f"{release.label}@{release.commit[:10]}" if moved else release.label

        return {
            "name": name,
            "locked": shown(locked) if locked else None,
            "allowed": shown(allowed),
            "latest": (newer or allowed).label,
            "outdated": bool(newer or not locked or moved or locked.label != allowed.label),
        }

    def _newer(self, release: Release) -> Release | None:
        """The latest release, if it is beyond this one. A branch is not compared with tags."""
        latest = next(self._registry.releases(release.source, []), release)
        is_beyond = (
            versions.is_newer(latest.version, release.version) if release.version else latest.commit != release.commit
        )
        return latest if is_beyond else None

    def _locked(self, name: str) -> Release | None:
        return pin.release if (pin := self._lock.packages.get(name)) else None

    def _as_written(self, path: str) -> str:
        """A folder's path for mars.toml. One in or beside the project is relative, so that it works in other clones."""
        return os.path.relpath(path, self._root) if path and Path(path).is_relative_to(self._root.parent) else path

    def _refuse_empty(self, chosen: Mapping[str, Chosen]) -> None:
        for name in self._added:
            package, release, _ = chosen[name]
            if not (package.destinations() or self._registry.get_dependencies(release)):
                raise MeridianError(
                    f"{release.source} has no agents, skills or dependencies",
                    "A package holds agents/NAME.md or skills/NAME/SKILL.md. If they lie deeper, add --subpath FOLDER.",
                )

    def _refuse_stale(self, needed: Lock) -> None:
        before, after = _pinned_values(self._lock), _pinned_values(needed)
        if stale := sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name)):
            raise MeridianError(
                f"mars.lock does not match mars.toml and the packages: {', '.join(stale[:10])}",
                "Run `meridian mars sync` without --frozen, and commit mars.lock.",
            )

    def _rewrite(self, name: str, text: str) -> dict[str, transaction.Content]:
        """The write that gives a file this text, with its own line endings; none if it has that text already."""
        path = self._root / name
        if files.read_user_text(path) == text:
            return {}
        if path.is_symlink():
            raise MeridianError(f"{path} is a link", "Replace it with the file that it leads to.")
        if path.exists() and b"\r\n" in path.read_bytes():
            text = text.replace("\n", "\r\n")
        return {name: {"": File(encode(text))}}

    def _package_changes(self, chosen: Mapping[str, Chosen]) -> list[PackageChange]:
        changes: list[PackageChange] = []
        for name in sorted(self._lock.packages.keys() | chosen.keys()):
            old = self._locked(name)
            new = chosen[name].release if name in chosen else None
            if new is None:
                action = "removed"
            elif old is None:
                action = "added"
            elif (old.version, old.commit) != (new.version, new.commit):
                action = "changed"
            else:
                action = "unchanged"
            changes.append(
                {
                    "name": name,
                    "action": action,
                    "version": _label(new),
                    "previous": _label(old),
                    "needed_by": [each.parent for each in chosen[name].wanted_by if each.parent] if new else [],
                }
            )
        return changes


@contextmanager
def opened(root: Path) -> Generator[Manager, None, None]:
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
            yield Manager(root, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def installed(root: Path) -> PackageList:
    """What the lock lists, and the state of each item on disk."""
    if transaction.is_pending(root):
        with opened(root):
            return _listing(root)
    return _listing(root)


def _listing(root: Path) -> PackageList:
    locked = lock.read(root)
    direct = {each.name for each in Manifest.read(root).dependencies()}
    listing: PackageList = {
        "packages": [],
        "agents": [],
        "skills": [],
        "not_installed": sorted(direct - set(locked.packages)),
    }
    for name, (release, written_path) in sorted(locked.packages.items()):
        listing["packages"].append(
            {
                "name": name,
                "source": release.source.url or written_path,
                "version": release.label or None,
                "commit": release.commit or None,
                "direct": name in direct,
            }
        )
    for destination, item in sorted(locked.items.items()):
        found = contents.checksum_at(root / plan.MANAGED / destination)
        if not found:
            status = "missing"
        elif found == item.installed_checksum:
            status = "ok"
        else:
            status = "edited"
        kind = lock.kind_of(destination)
        listing["agents" if kind == "agent" else "skills"].append(
            {"name": lock.name_of(destination), "kind": kind, "source": item.package, "status": status}
        )
    return listing


def _label(release: Release | None) -> str | None:
    return release.label if release and release.label else None


def _pinned_values(locked: Lock) -> dict[str, object]:
    """What a lock fixes: each package's source and commit, and each item's checksum. It omits how they are spelt."""
    packages = {name: (pin.release.source.key, pin.release.commit) for name, pin in locked.packages.items()}
    return {**packages, **{destination: item.source_checksum for destination, item in locked.items.items()}}
