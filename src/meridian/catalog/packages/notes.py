"""What an install's summary says of the packages themselves: new dialects, and the parts that were left behind."""

import os
from collections.abc import Iterator
from pathlib import Path

from meridian.catalog.packages import lock
from meridian.catalog.packages.lock import Lock
from meridian.catalog.packages.resolve import Chosen
from meridian.text import some


def of_dialects(before: Lock, after: Lock) -> Iterator[str]:
    """A line for each package that has an agent which was installed before, and is now read in another dialect."""
    changed: dict[str, set[str]] = {}
    for destination, item in after.items.items():
        if lock.kind_of(destination) == "agent" and destination in before.items:
            name = lock.name_of(destination)
            if (dialect := after.dialects.get(name)) != before.dialects.get(name):
                changed.setdefault(item.package, set()).add(dialect or "meridian")
    for package, dialects in changed.items():
        named = " or ".join(sorted(dialects))
        yield f"{package}: its agents are now read in the dialect {named}, which can change their tools."


def of_added(root: Path, chosen: Chosen) -> Iterator[str]:
    """What a package that has just been added holds besides what was installed."""
    package, filters = chosen.package, chosen.wanted_by[0].filters
    name = package.name
    if parts := package.unusable_parts(filters):
        yield f"{name}: its {', '.join(parts)} are not installed."
    referred_to = package.folders_referred_to(package.select(filters))
    if absent := [f"{each}/" for each in referred_to if not os.path.exists(root / each)]:
        yield f"{name}: its agents refer to {some(absent)}, which you must copy from the package into the project."
    if any(filters):
        return
    if len(plugins := package.plugin_names()) > 1:
        yield f"{name}: all {len(plugins)} plugins are installed. --plugin takes one: {some(plugins)}."
    yield from (f"{name}: {remark}." for remark in package.remarks())
