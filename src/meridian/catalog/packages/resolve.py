"""Choose one release of each package, so that the project and every package get what they ask for."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import resolvelib
from resolvelib.providers import AbstractProvider

from meridian.catalog.packages import manifest, sources, versions
from meridian.catalog.packages.contents import Package
from meridian.catalog.packages.lock import Release
from meridian.catalog.packages.manifest import Dependency, Manifest
from meridian.catalog.packages.mirror import Mirror
from meridian.catalog.packages.sources import Source
from meridian.errors import MeridianError, UsageError


class Chosen(NamedTuple):
    """A package at the release that was chosen for it."""

    package: Package
    release: Release
    wanted_by: list[Dependency]
    """The project's own entry comes first, if it has one."""
    needs: Sequence[str] = ()
    """The keys of its dependencies' sources, in its own order."""


class Registry(AbstractProvider[Dependency, Release, str]):
    """The releases of packages and their files, for resolvelib. A locked one is preferred, and needs no network."""

    def __init__(self, scratch: Path, locked: Iterable[Release]) -> None:
        self._scratch = scratch
        self._locked = {release.source.key: release for release in locked if release.commit}
        self._mirrors: dict[str, Mirror] = {}
        self._folders: dict[Release, Path] = {}
        self.overrides: dict[str, Path] = {}
        """Folders to read in place of packages, by the keys of their sources."""

    def forget(self, source: Source) -> None:
        """Stop preferring the locked release of a package."""
        self._locked.pop(source.key, None)

    def resolve(self, wanted: Sequence[Dependency]) -> dict[str, Chosen]:
        """Every package that is needed, by name. Packages that depend on each other are each installed once."""
        try:
            resolver = resolvelib.Resolver(self, resolvelib.BaseReporter[Dependency, Release, str]())
            releases = resolver.resolve(wanted, max_rounds=2000).mapping
        except resolvelib.ResolutionImpossible as error:  # pyright: ignore[reportUnknownVariableType]
            raise self._conflict([cause.requirement for cause in cast(Any, error).causes]) from None
        except resolvelib.ResolutionTooDeep:
            raise MeridianError("too many combinations of versions", "Narrow the versions in mars.toml.") from None
        chosen: dict[str, Chosen] = {}
        queue = list(wanted)
        for dependency in queue:  # The queue grows during the loop.
            if (key := dependency.source.key) not in chosen:
                package, needs = (
                    Package(dependency.name, self._folder(releases[key])),
                    self.get_dependencies(releases[key]),
                )
                chosen[key] = Chosen(package, releases[key], [], [each.source.key for each in needs])
                queue += needs
            chosen[key].wanted_by.append(dependency)
        return _by_name(chosen.values())

    def releases(self, source: Source, wanted: Sequence[str]) -> Iterator[Release]:
        """The releases that suit all the wanted versions, best first."""
        for release in self._all_releases(source, [each for each in wanted if each]):
            if all(versions.allows(each, release.version, release.commit) for each in wanted):
                yield release

    def _all_releases(self, source: Source, wanted: list[str]) -> Iterator[Release]:
        if source.path:
            yield Release(source)
            return
        if locked := self._locked.get(source.key):
            yield locked._replace(source=source)
        mirror = self._mirror(source)
        refs = mirror.refs()
        named = refs.branches | refs.tags
        yield from (Release(source, name, named[name]) for name in wanted if name in named)
        tags = [tag for tag in versions.newest_first(refs.tags) if wanted or versions.is_stable(tag)]
        yield from (Release(source, tag, refs.tags[tag]) for tag in tags)
        if not (tags or wanted) and refs.default:
            yield Release(source, "", refs.default)
        for each in wanted:
            if versions.is_commit(each) and (commit := mirror.find_commit(each)):
                yield Release(source, "", commit)

    def identify(self, requirement_or_candidate: Dependency | Release) -> str:
        return requirement_or_candidate.source.key

    def get_preference(self, identifier: str, *_: object, **__: object) -> str:
        return identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Dependency]],
        incompatibilities: Mapping[str, Iterator[Release]],
    ) -> Any:
        wanted, refused = list(requirements[identifier]), set(incompatibilities[identifier])
        # Given a function, the resolver takes releases one at a time, so a locked one that suits causes no fetch.
        return lambda: (
            each for each in self.releases(wanted[0].source, [one.version for one in wanted]) if each not in refused
        )

    def is_satisfied_by(self, requirement: Dependency, candidate: Release) -> bool:
        return versions.allows(requirement.version, candidate.version, candidate.commit)

    def get_dependencies(self, candidate: Release) -> list[Dependency]:
        folder, parent = self._folder(candidate), f"{candidate.source.name} {candidate.label}".strip()
        # Refuse a manifest that is a link to a file outside the package.
        Package(candidate.source.name, folder).inside(folder / manifest.FILE)
        try:
            found = Manifest.read(folder).dependencies(lenient=True)
            if candidate.source.key not in self.overrides:
                found = [_within(candidate, each) for each in found]
            return [each._replace(parent=parent, written_path="") for each in found]
        except MeridianError as error:
            raise MeridianError(
                f"package {parent}: {error.cause.replace(f'{folder}/', '')}",
                f"Use another version, or have its mars.toml corrected. {error.next_step}",
            ) from None

    def _folder(self, release: Release) -> Path:
        """The folder with a release's files. One from git is exported on first use."""
        source = release.source
        if override := self.overrides.get(source.key):
            if not override.is_dir():
                advice = f"Run `meridian mars override {source.name} --remove`, or give it another --path."
                raise MeridianError(f"there is no folder {override}, which stands in for {source.name}", advice)
            return override
        if source.path:
            if not (folder := Path(source.path, source.subpath)).is_dir():
                raise MeridianError(f"there is no folder {folder}", "Correct its path, or `meridian mars remove` it.")
            return Package(source.name, Path(source.path)).inside(folder)
        if release not in self._folders:
            if not (mirror := self._mirror(source)).find_commit(release.commit):
                raise MeridianError(
                    f"{source} no longer has the locked commit {release.commit}",
                    "Run `meridian mars upgrade` to take what it has now.",
                )
            self._folders[release] = Path(tempfile.mkdtemp(dir=self._scratch)).resolve()
            mirror.export(release.commit, source.subpath, self._folders[release])
        return self._folders[release]

    def _mirror(self, source: Source) -> Mirror:
        return self._mirrors.setdefault(source.url, Mirror(source.url))

    def _conflict(self, causes: list[Dependency]) -> MeridianError:
        first = causes[0]
        demands = dict.fromkeys(
            f"{each.parent or 'this project'} needs {each.version or 'any version'}"
            + (f" of {each.name}" if each.source.key != first.source.key else "")
            for each in causes
        )
        refs = self._mirror(first.source).refs() if first.source.url else None
        offered = [*versions.newest_first(refs.tags)[:12], *list(refs.branches)[:5]] if refs else []
        return MeridianError(
            f"no version of {first.name} suits: {'; '.join(demands)}",
            f"It has {', '.join(offered) or 'no commits'}. Choose versions with `meridian mars add SOURCE@VERSION`.",
        )


def _within(parent: Release, dependency: Dependency) -> Dependency:
    """A package's dependency as we must read it: a `path` in a repository means a folder of that same commit."""
    if parent.source.path or not dependency.source.path:
        return dependency
    if dependency.written_path.startswith("~"):
        raise UsageError(f"'{dependency.written_path}' leads out of the package", "It must be a git URL.")
    subpath = sources.inner_path(
        os.path.join(parent.source.subpath, dependency.written_path, dependency.source.subpath)
    )
    return dependency._replace(source=parent.source._replace(subpath=subpath), version=parent.commit)


def _by_name(chosen: Iterable[Chosen]) -> dict[str, Chosen]:
    named: dict[str, Chosen] = {}
    for each in chosen:
        if other := named.get(each.package.name):
            raise MeridianError(
                f"two packages are called {each.package.name}: {other.release.source} and {each.release.source}",
                "Give one another name first, with `meridian mars add SOURCE --name NAME`.",
            )
        named[each.package.name] = each
    return named
