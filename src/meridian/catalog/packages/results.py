"""What the `mars` commands answer."""

from typing import Literal, NotRequired, TypedDict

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


class InstallSummary(TypedDict):
    """How an install leaves the packages that it named or changed. The two numbers count what loads."""

    agents: int
    skills: int
    problems: list[str]
    """Each agent or skill that will not load, and why."""
    needs_trust: list[str]
    cannot_run: list[str]
    """The agents whose models cannot run on this machine, and why."""
    on_fallback_model: list[str]
    without_tools: list[str]
    not_all_applied: list[str]
    """The agents with a setting that Meridian does not apply."""
    missing: list[str]
    """The agents that name skills or sub-agents which are not installed."""
    notes: list[str]


class InstallResult(TypedDict):
    packages: list[PackageChange]
    items: list[ItemChange]
    written: list[str]
    warnings: list[str]
    dry_run: bool
    summary: NotRequired[InstallSummary]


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
    dialect: str | None


class InstalledItem(TypedDict):
    """An agent or a skill. `source` is the name of its package."""

    name: str
    kind: Literal["agent", "skill"]
    source: str
    status: Literal["ok", "edited", "missing"]
    checksum: str


class PackageList(TypedDict):
    packages: list[InstalledPackage]
    agents: list[InstalledItem]
    skills: list[InstalledItem]
    not_installed: list[str]
    by_status: NotRequired[bool]
