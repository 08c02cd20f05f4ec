"""The cache of packages' repositories."""

import os
import shutil
from pathlib import Path
from typing import TypedDict

from meridian.catalog.packages import mirror
from meridian.ops._operation import operation
from meridian.store import files, locks
from meridian.store.project import Project


class PackageCache(TypedDict):
    path: str
    repositories: int
    total_bytes: int


def _size(result: PackageCache) -> str:
    noun = "repository" if result["repositories"] == 1 else "repositories"
    return f"{result['repositories']} {noun}, {result['total_bytes'] / 1e6:.1f} MB"


@operation("mars cache info", text=lambda result: f"{result['path']}: {_size(result)}")
def info(project: Project) -> PackageCache:
    """Say where packages' repositories are cached, and how large they are."""
    sizes = (
        os.lstat(Path(top, name)).st_size for each in _mirrors() for top, _, names in os.walk(each) for name in names
    )
    return {"path": str(mirror.cache()), "repositories": len(_mirrors()), "total_bytes": sum(sizes)}


@operation("mars cache clean", text=lambda result: f"Removed {_size(result)}.")
def clean(project: Project) -> PackageCache:
    """Empty the cache of packages. Installed agents and skills stay, and the next `sync` fetches again."""
    mirror.cache().mkdir(parents=True, exist_ok=True)
    with locks.locked(mirror.cache() / "flock"):
        removed = info(project)
        for folder in _mirrors():
            shutil.rmtree(folder)
    return removed


def _mirrors() -> list[Path]:
    folders = (mirror.cache() / name for name in files.names(mirror.cache()))
    return [folder for folder in folders if (folder / "objects").is_dir()]
