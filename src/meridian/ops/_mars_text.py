"""The results of the `mars` commands, as text."""

from collections.abc import Iterator

from meridian.catalog.packages.results import (
    InstalledItem,
    InstallResult,
    InstallSummary,
    OutdatedPackages,
    PackageChange,
    PackageList,
)
from meridian.text import counted, some, table

_MOST_NAMED = 12


def changes(result: InstallResult) -> str:
    lines = [_package_line(each) for each in result["packages"] if each["action"] != "unchanged"]
    for action in ("installed", "updated", "removed", "kept"):
        if paths := [each["path"].partition("/")[2] for each in result["items"] if each["action"] == action]:
            lines.append(f"{'kept your edits to' if action == 'kept' else action}: {some(paths, _MOST_NAMED)}")
    if not lines:
        lines.append(f"updated: {', '.join(result['written'])}" if result["written"] else "Nothing to change.")
    lines += (f"warning: {each}" for each in result["warnings"])
    if "summary" in result:
        lines += _summary_lines(result["summary"])
    return "\n".join(["Dry run; nothing was changed.", *lines] if result["dry_run"] else lines)


def _summary_lines(summary: InstallSummary) -> Iterator[str]:
    if summary["agents"] or summary["skills"] or summary["problems"]:
        failing = f"; {len(summary['problems'])} will not" if summary["problems"] else ""
        yield f"{counted(summary['agents'], 'agent')} and {counted(summary['skills'], 'skill')} load{failing}."
    yield from summary["notes"]
    yield from (f"Will not load: {each}" for each in summary["problems"])
    yield from (f"Cannot run here: {each}." for each in summary["cannot_run"])
    if summary["missing"]:
        yield f"Named but not installed: {some([f'({each})' for each in summary['missing']], 4)}."
    for heading, names, most in (
        ("Run on a fallback model, since their first cannot run here", summary["on_fallback_model"], _MOST_NAMED),
        ("Have none of a harness's tools", summary["without_tools"], _MOST_NAMED),
        ("Have settings that are not applied (`meridian agents show NAME`)", summary["not_all_applied"], _MOST_NAMED),
        ("Need `meridian trust`, for full access or for commands", summary["needs_trust"], 2 * _MOST_NAMED),
    ):
        if names:
            yield f"{heading}: {some(names, most)}."


def _package_line(package: PackageChange) -> str:
    line = f"{package['action']} package {package['name']}"
    previous, version = package["previous"], package["version"]
    if previous and version and previous != version:
        line += f" {previous} -> {version}"
    elif previous or version:
        line += f" {previous or version}"
    if package["needed_by"]:
        line += f" (for {', '.join(package['needed_by'])})"
    return line


def outdated(result: OutdatedPackages) -> str:
    heading = ("name", "locked", "allowed", "latest")
    rows = [
        (each["name"], each["locked"], each["allowed"], each["latest"])
        for each in result["packages"]
        if each["outdated"]
    ]
    if not rows:
        return "Every package is up to date."
    advice = "`meridian mars upgrade` takes the allowed versions; `meridian mars add SOURCE@VERSION` goes beyond them."
    return f"{table([heading, *rows])}\n{advice}"


def listing(result: PackageList) -> str:
    if result.get("by_status") and (items := [*result["agents"], *result["skills"]]):
        return table(
            (each["kind"], each["name"], each["source"], each["status"], each["checksum"][:19]) for each in items
        )
    lines: list[str] = []
    for package in result["packages"]:
        words = [package["name"], package["version"], package["source"], "" if package["direct"] else "(a dependency)"]
        lines.append("  ".join(word for word in words if word))
        for kind in ("agents", "skills"):
            if names := [_item_label(each) for each in result[kind] if each["source"] == package["name"]]:
                lines.append(f"  {kind}: {', '.join(names)}")
    lines += [f"{name} is not installed yet: run `meridian mars sync`." for name in result["not_installed"]]
    return "\n".join(lines) or "No packages. Add one with `meridian mars add owner/repo`."


def _item_label(item: InstalledItem) -> str:
    return item["name"] if item["status"] == "ok" else f"{item['name']} ({item['status']})"
