"""Compare what the packages hold, what the lock says we installed, and what is on disk. Writes nothing."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from meridian.catalog.packages import contents, lock
from meridian.catalog.packages.contents import Tree
from meridian.catalog.packages.lock import Item, Lock, Pin
from meridian.catalog.packages.resolve import Chosen
from meridian.catalog.packages.results import Action
from meridian.catalog.packages.transaction import Content, is_inside
from meridian.errors import MeridianError

MANAGED = ".agents"


class Offer(NamedTuple):
    package: str
    version: str
    tree: Tree


class Plan:
    def __init__(self, root: Path, before: Lock, chosen: Mapping[str, Chosen], links: Iterable[str]) -> None:
        self._root, self._before = root, before
        self.lock = Lock({name: _pin(root, each) for name, each in chosen.items()}, {})
        self.writes: dict[str, Content] = {}
        self.actions: dict[str, Action] = {}
        self.warnings = list(_idle_exclusions(chosen.values()))
        offers = _offers(chosen.values())
        self._refuse_to_overwrite(offers)
        for destination in sorted(before.items.keys() - offers.keys()):
            self.actions[destination] = self._withdraw(destination)
        for destination, offer in sorted(offers.items()):
            self.actions[destination] = self._install(destination, offer)
        for folder in links:
            self._link_into(folder)

    def _on_disk(self, destination: str) -> str | None:
        path = self._root / MANAGED / destination
        if not is_inside(self._root, path):
            raise MeridianError(f"{path.parent} leads out of the project", "Replace the link with a folder.")
        return contents.checksum_at(path)

    def _refuse_to_overwrite(self, offers: Mapping[str, Offer]) -> None:
        foreign = [
            f"{MANAGED}/{destination} (from {offer.package})"
            for destination, offer in sorted(offers.items())
            if destination not in self._before.items
            and self._on_disk(destination) not in (None, contents.checksum(offer.tree))
        ]
        if foreign:
            raise MeridianError(
                f"clash with files of your own: {', '.join(foreign)}; nothing was changed",
                "Move yours away, or leave the package's out with `meridian mars add SOURCE --exclude NAME`.",
            )

    def _install(self, destination: str, offer: Offer) -> Action:
        checksum, found = contents.checksum(offer.tree), self._on_disk(destination)
        known = self._before.items.get(destination)
        self.lock.items[destination] = Item(offer.package, offer.version, checksum, checksum)
        if found == checksum:
            return "unchanged"
        if found and known and found != known.installed_checksum:
            self.lock.items[destination] = known._replace(package=offer.package)
            if checksum != known.source_checksum:
                self.warnings.append(
                    f"{MANAGED}/{destination} was not updated, as you have edited it. "
                    f"To take {offer.package}'s version, move yours away and run `meridian mars sync`."
                )
            return "kept"
        self.writes[f"{MANAGED}/{destination}"] = offer.tree
        return "updated" if found else "installed"

    def _withdraw(self, destination: str) -> Action:
        found = self._on_disk(destination)
        if found and found != self._before.items[destination].installed_checksum:
            self.warnings.append(f"{MANAGED}/{destination} was not removed, as you have edited it. It is yours now.")
            return "kept"
        if found:
            self.writes[f"{MANAGED}/{destination}"] = None
        return "removed"

    def _link_into(self, folder: str) -> None:
        """One link for each item, so that the user's own agents and skills in that folder stay where they are."""
        for destination, action in self.actions.items():
            name = os.path.join(folder, destination)
            link, target = self._root / name, self._root / MANAGED / destination
            home, managed = os.path.realpath(link.parent), os.path.realpath(target.parent)
            if home == managed:
                continue
            text = os.path.relpath(os.path.join(managed, target.name), home)
            found = contents.checksum_at(link) if is_inside(self._root, link) else "elsewhere"
            known = self._before.items.get(destination)
            linked = found != "elsewhere" and link.is_symlink() and os.readlink(link) == text
            copied = known is not None and found in known.copies
            if action == "removed":
                self.writes |= {name: None} if linked or copied else {}
            elif linked or destination not in self.lock.items:
                continue
            elif found is None or copied:
                self.writes[name] = text
            else:
                reason = "its folder leads out of the project" if found == "elsewhere" else "a file of yours is there"
                self.warnings.append(f"{name} was not linked: {reason}.")


def _offers(chosen: Iterable[Chosen]) -> dict[str, Offer]:
    offers: dict[str, Offer] = {}
    # On macOS and Windows, names that differ only in case are one file.
    owners: dict[str, list[str]] = {}
    for each in chosen:
        for destination in _selection(each):
            offers[destination] = Offer(each.package.name, each.release.version, each.package.read(destination))
            owners.setdefault(destination.casefold(), []).append(each.package.name)
    if clashes := {destination: names for destination, names in sorted(owners.items()) if len(names) > 1}:
        described = "; ".join(f"{destination} is in {' and '.join(names)}" for destination, names in clashes.items())
        example = ",".join(map(lock.name_of, clashes))
        raise MeridianError(
            f"clash between packages: {described}; nothing was changed",
            f"Leave it out of one of them: `meridian mars add SOURCE --exclude {example}`.",
        )
    return offers


def _selection(chosen: Chosen) -> set[str]:
    """Whatever anyone wants of a package, less what the project excludes: that is how it settles a clash."""
    first = chosen.wanted_by[0]
    wanted = {each for dependency in chosen.wanted_by for each in chosen.package.select(dependency.filters)}
    return wanted if first.parent else wanted - chosen.package.excluded(first.filters)


def _idle_exclusions(chosen: Iterable[Chosen]) -> Iterator[str]:
    for package, _, (first, *_) in chosen:
        for name in () if first.parent else package.unmatched_exclusions(first.filters):
            yield f"{package.name} has no agent or skill '{name}' to exclude."


def _pin(root: Path, chosen: Chosen) -> Pin:
    path = chosen.release.source.path
    return Pin(chosen.release, path and (chosen.wanted_by[0].written_path or os.path.relpath(path, root)))
