"""How an install differs from what is locked."""

from collections.abc import Collection, Mapping

from meridian.catalog.packages import aliases, lock
from meridian.catalog.packages.lock import Lock, Release
from meridian.catalog.packages.plan import InstallPlan
from meridian.catalog.packages.resolve import Chosen
from meridian.catalog.packages.results import PackageChange
from meridian.errors import MeridianError


def of_packages(locked: Lock, chosen: Mapping[str, Chosen]) -> list[PackageChange]:
    changes: list[PackageChange] = []
    for name in sorted(locked.packages.keys() | chosen.keys()):
        old = locked.release(name)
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


def renewed(locked: Lock, chosen: Mapping[str, Chosen], named: Collection[str]) -> set[str]:
    """The packages whose dialect is detected now: those that are named or have moved, with what only they need."""
    if locked.is_from_mars:
        return set(chosen)
    moved = [name for name, each in chosen.items() if _commit(locked.release(name)) != each.release.commit]
    tops = [name for name in chosen if name in named or name in moved]
    below = aliases.with_dependencies(chosen, tops)
    return {*tops, *(name for name in below if chosen[name].wanted_by[0].parent)}


def touched(locked: Lock, chosen: Mapping[str, Chosen], planned: InstallPlan, added: Collection[str]) -> list[str]:
    """The packages that are added, with their dependencies, and those whose files or dialects change."""
    names = set(aliases.with_dependencies(chosen, added))
    for destination, item in planned.lock.items.items():
        name = lock.name_of(destination)
        has_new_dialect = planned.lock.dialects.get(name) != locked.dialects.get(name)
        if planned.actions[destination] in ("installed", "updated") or has_new_dialect:
            names.add(item.package)
    return sorted(names)


def require_none(locked: Lock, needed: Lock) -> None:
    """Refuse a frozen install that would need another lock."""
    before, after = _pinned_values(locked), _pinned_values(needed)
    if stale := sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name)):
        raise MeridianError(
            f"mars.lock does not match mars.toml and the packages: {', '.join(stale[:10])}",
            "Run `meridian mars sync` without --frozen, and commit mars.lock.",
        )


def _commit(release: Release | None) -> str | None:
    return release.commit if release else None


def _label(release: Release | None) -> str | None:
    return release.label if release and release.label else None


def _pinned_values(locked: Lock) -> dict[str, object]:
    """What a lock fixes: each package's source and commit, and each item's checksum. It omits how they are spelt."""
    packages = {name: (pin.release.source.key, pin.release.commit) for name, pin in locked.packages.items()}
    return {**packages, **{destination: item.source_checksum for destination, item in locked.items.items()}}
