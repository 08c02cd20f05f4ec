"""What is installed, and whether it is still as it was installed."""

from pathlib import Path

from meridian.catalog.packages import contents, lock, manager, plan, transaction
from meridian.catalog.packages.manifest import Manifest
from meridian.catalog.packages.results import PackageList


def installed(root: Path) -> PackageList:
    """What the lock lists, and the state of each item on disk."""
    if transaction.is_pending(root):
        with manager.opened(root):
            return _listing(root)
    return _listing(root)


def _listing(root: Path) -> PackageList:
    locked = lock.read(root)
    direct = {each.name for each in Manifest.read(root).dependencies()}
    found: PackageList = {
        "packages": [],
        "agents": [],
        "skills": [],
        "not_installed": sorted(direct - set(locked.packages)),
    }
    for name, (release, written_path, dialect) in sorted(locked.packages.items()):
        found["packages"].append(
            {
                "name": name,
                "source": release.source.url or written_path,
                "version": release.label or None,
                "commit": release.commit or None,
                "direct": name in direct,
                "dialect": dialect,
            }
        )
    for destination, item in sorted(locked.items.items()):
        on_disk = contents.checksum_at(root / plan.MANAGED / destination)
        if not on_disk:
            status = "missing"
        elif on_disk == item.installed_checksum:
            status = "ok"
        else:
            status = "edited"
        kind = lock.kind_of(destination)
        found["agents" if kind == "agent" else "skills"].append(
            {
                "name": lock.name_of(destination),
                "kind": kind,
                "source": item.package,
                "status": status,
                "checksum": item.installed_checksum,
            }
        )
    return found
