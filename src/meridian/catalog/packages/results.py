"""What the `mars` commands answer."""

from typing import Literal, TypedDict

Action = Literal["installed", "updated", "removed", "kept", "unchanged"]


class PackageChange(TypedDict):
    name: str
    action: Literal["added", "removed", "changed", "unchanged"]
    version: str | None
    previous: str | None
    needed_by: list[str]


class ItemChange(TypedDict):
    """What happened to an agent or a skill. One that the user has edited is `kept`."""

    path: str
    action: Action


class InstallResult(TypedDict):
    packages: list[PackageChange]
    items: list[ItemChange]
    written: list[str]
    warnings: list[str]
    dry_run: bool


class PackageVersions(TypedDict):
    """The version that is locked, the one that `upgrade` would take, and the newest that exists."""

    name: str
    locked: str | None
    allowed: str
    latest: str
    outdated: bool


class OutdatedPackages(TypedDict):
    packages: list[PackageVersions]


class InstalledPackage(TypedDict):
    name: str
    source: str
    version: str | None
    commit: str | None
    direct: bool


class InstalledItem(TypedDict):
    """An agent or a skill. `source` is the name of its package."""

    name: str
    kind: Literal["agent", "skill"]
    source: str
    status: Literal["ok", "edited", "missing"]


class PackageList(TypedDict):
    packages: list[InstalledPackage]
    agents: list[InstalledItem]
    skills: list[InstalledItem]
    not_installed: list[str]
