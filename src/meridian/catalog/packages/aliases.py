"""Merge the model aliases of packages into the one table that mars.lock records."""

from collections.abc import Iterable, Mapping

from meridian.catalog.packages.resolve import Chosen
from meridian.shapes import Json


def merged(chosen: Mapping[str, Chosen], wanted: Iterable[str]) -> dict[str, Json]:
    """The aliases of the `wanted` packages and of those that they need, each with its package as `source`.

    The package that is listed first wins, except that a package wins over its own dependencies.
    """
    aliases: dict[str, Json] = {}
    for name in with_dependencies(chosen, wanted):
        below = with_dependencies(chosen, [name])
        for alias, table in chosen[name].package.manifest.aliases().items():
            holder = aliases.get(alias, {}).get("source")
            if holder is None or (holder in below and name not in with_dependencies(chosen, [holder])):
                aliases[alias] = table | {"source": name}
    return aliases


def with_dependencies(chosen: Mapping[str, Chosen], names: Iterable[str]) -> list[str]:
    """These packages, each followed by all that it needs."""
    by_source = {each.release.source.key: name for name, each in chosen.items()}
    found: list[str] = []
    waiting = list(names)[::-1]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.append(name)
            waiting += [by_source[key] for key in reversed(chosen[name].needs)]
    return found
