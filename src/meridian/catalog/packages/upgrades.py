"""Which packages have newer releases, and what holds them back."""

from meridian.catalog.packages import versions
from meridian.catalog.packages.lock import Release
from meridian.catalog.packages.resolve import Chosen, Registry
from meridian.catalog.packages.results import PackageVersions


def status(registry: Registry, name: str, locked: Release | None, allowed: Release) -> PackageVersions:
    newer = _newer(registry, allowed)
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


def held_back(registry: Registry, name: str, chosen: Chosen) -> str | None:
    """A warning, if the package has a newer release than it may take."""
    if not (newer := _newer(registry, chosen.release)):
        return None
    demands = (f"{each.parent or 'mars.toml'} asks for {each.version}" for each in chosen.wanted_by if each.version)
    return f"{name} has {newer.label}, but {' and '.join(demands) or 'its dependencies conflict'}."


def _newer(registry: Registry, release: Release) -> Release | None:
    """The latest release, if it is beyond this one. A branch is not compared with tags."""
    latest = next(registry.releases(release.source, []), release)
    if release.version:
        return latest if versions.is_newer(latest.version, release.version) else None
    return latest if latest.commit != release.commit else None
