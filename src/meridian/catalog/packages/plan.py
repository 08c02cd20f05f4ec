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
    """An agent or a skill as a package has it."""

    package: str
    version: str
    tree: Tree


class InstallPlan:
    """What an install must do: the files to write, the new lock, and the action and warnings for each item."""

    def __init__(self, root: Path, before: Lock, chosen: Mapping[str, Chosen], links: Iterable[str]) -> None:
        self._root, self._before = root, before
        self.lock = Lock({name: _pin(root, each) for name, each in chosen.items()}, {})
        self.writes: dict[str, Content] = {}
        self.actions: dict[str, Action] = {}
        self.warnings = list(_unmatched_exclusion_warnings(chosen.values()))
        offers = _offers(chosen.values())
        self._refuse_to_overwrite(offers)
        for destination in sorted(before.items.keys() - offers.keys()):
            self.actions[destination] = self._remove(destination)
        for destination, offer in sorted(offers.items()):
            self.actions[destination] = self._install(destination, offer)
        for folder in links:
            self._link_into(folder)

    def _on_disk(self, destination: str) -> str | None:
        """The checksum of what is at a destination now; None if nothing is."""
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

    def _remove(self, destination: str) -> Action:
        found = self._on_disk(destination)
        if found and found != self._before.items[destination].installed_checksum:
            self.warnings.append(f"{MANAGED}/{destination} was not removed, as you have edited it. It is yours now.")
            return "kept"
        if found:
            self.writes[f"{MANAGED}/{destination}"] = None
        return "removed"

    def _link_into(self, folder: str) -> None:
        """Plan the links in one folder.

        Each item gets its own, so that the user's own files there stay where they are.
        """
        for destination, action in self.actions.items():
            name = os.path.join(folder, destination)
            link, target = self._root / name, self._root / MANAGED / destination
            link_folder, managed_folder = os.path.realpath(link.parent), os.path.realpath(target.parent)
            if link_folder == managed_folder:
                continue
            link_text = os.path.relpath(os.path.join(managed_folder, target.name), link_folder)
            in_project = is_inside(self._root, link)
            found = contents.checksum_at(link) if in_project else None
            known = self._before.items.get(destination)
            linked = in_project and link.is_symlink() and os.readlink(link) == link_text
            copied = known is not None and found in known.copies
            if action == "removed":
                if linked or copied:
                    self.writes[name] = None
            elif linked or destination not in self.lock.items:
                continue
            elif not in_project:
                self.warnings.append(f"{name} was not linked: its folder leads out of the project.")
            elif found is None or copied:
                self.writes[name] = link_text
            else:
                self.warnings.append(f"{name} was not linked: a file of yours is there.")


def _offers(chosen: Iterable[Chosen]) -> dict[str, Offer]:
    """Every selected agent and skill, by destination. Two packages that have the same one are refused."""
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
    """The destinations that anyone wants of a package, less those that the project excludes to settle a clash."""
    first = chosen.wanted_by[0]
    wanted = {each for dependency in chosen.wanted_by for each in chosen.package.select(dependency.filters)}
    return wanted if first.parent else wanted - chosen.package.excluded(first.filters)


def _unmatched_exclusion_warnings(chosen: Iterable[Chosen]) -> Iterator[str]:
    for each in chosen:
        first = each.wanted_by[0]
        if not first.parent:
            for name in each.package.unmatched_exclusions(first.filters):
                yield f"{each.package.name} has no agent or skill '{name}' to exclude."


def _pin(root: Path, chosen: Chosen) -> Pin:
    path = chosen.release.source.path
    if not path:
        return Pin(chosen.release)
    return Pin(chosen.release, chosen.wanted_by[0].written_path or os.path.relpath(path, root))
