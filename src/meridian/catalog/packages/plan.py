"""Compare what the packages hold, what the lock says we installed, and what is on disk. Writes nothing."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from meridian.catalog.discovery import Dialect
from meridian.catalog.packages import aliases, contents, lock
from meridian.catalog.packages.contents import Tree
from meridian.catalog.packages.lock import Item, Lock, Pin
from meridian.catalog.packages.resolve import Chosen
from meridian.catalog.packages.results import Action
from meridian.catalog.packages.transaction import Content, is_inside
from meridian.errors import MeridianError

MANAGED = ".agents"
Overwrites = Literal["nothing", "edits", "everything"]
"""Which of the files that differ from the packages' are replaced: none, edits of installed ones, or all."""
_LIKE_OURS = (None, "meridian", "claude")


class Offer(NamedTuple):
    """An agent or a skill as a package has it."""

    package: str
    version: str
    tree: Tree
    dialect: Dialect | None = None


class Terms(NamedTuple):
    """What an install goes by, besides the packages."""

    dialects: Mapping[str, Dialect | None]
    """Each package's. None leaves a package as 0.1.0 installed it."""
    links: Sequence[str]
    unlinked: Sequence[str] = ()
    """Folders from which our links are to go."""
    overwrites: Overwrites = "nothing"


class InstallPlan:
    """What an install must do: the files to write, the new lock, and the action and warnings for each item."""

    def __init__(self, root: Path, before: Lock, chosen: Mapping[str, Chosen], terms: Terms) -> None:
        self._root, self._before, self._terms = root, before, terms
        pins = {name: _pin(root, each)._replace(dialect=terms.dialects[name]) for name, each in chosen.items()}
        self.lock = Lock(pins, {}, {}, aliases.merged(chosen, (name for name in chosen if terms.dialects[name])))
        self.overwritten: list[str] = []
        """The destinations at which the user's own changes are replaced."""
        self.writes: dict[str, Content] = {}
        self.actions: dict[str, Action] = {}
        self.warnings = list(_unmatched_exclusion_warnings(chosen.values()))
        offers = _offers(chosen, terms.dialects, self.warnings)
        if terms.overwrites != "everything":
            self._refuse_to_overwrite(offers)
        for destination in sorted(before.items.keys() - offers.keys()):
            self.actions[destination] = self._remove(destination)
        for destination, offer in sorted(offers.items()):
            self.actions[destination] = self._install(destination, offer)
            # A file that the user has edited keeps the meaning that it had then.
            name, is_kept = lock.name_of(destination), self.actions[destination] == "kept"
            if lock.kind_of(destination) == "agent" and (
                dialect := before.dialects.get(name) if is_kept else offer.dialect
            ):
                self.lock.dialects[name] = dialect
        for folder in (*terms.links, *terms.unlinked):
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
        if found and self._terms.overwrites != "nothing" and not (known and found == known.installed_checksum):
            self.overwritten.append(destination)
        elif found and known and found != known.installed_checksum:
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
            dialect = (
                self._before.dialects.get(lock.name_of(destination)) if lock.kind_of(destination) == "agent" else None
            )
            advice = (
                "" if dialect in _LIKE_OURS else f" Add `dialect: {dialect}` to its front matter to keep its meaning."
            )
            self.warnings.append(
                f"{MANAGED}/{destination} was not removed, as you have edited it. It is yours now.{advice}"
            )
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
            if (
                action == "removed"
                or folder in self._terms.unlinked
                or not is_linked_into(folder, destination, self.lock)
            ):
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


def is_linked_into(folder: str, destination: str, locked: Lock) -> bool:
    """Whether an item gets a link in a folder. Claude Code would misread the models and tools of other dialects."""
    is_agent = lock.kind_of(destination) == "agent"
    return not (is_agent and folder == ".claude") or locked.dialects.get(lock.name_of(destination)) in _LIKE_OURS


def _offers(
    chosen: Mapping[str, Chosen], dialects: Mapping[str, Dialect | None], warnings: list[str]
) -> dict[str, Offer]:
    """Every selected agent and skill, by destination.

    Two packages that have the same one are refused, unless one is there only as a dependency of the other.
    """
    offers: dict[str, Offer] = {}
    # On macOS and Windows, names that differ only in case are one file.
    owners: dict[str, list[str]] = {}
    for name, each in chosen.items():
        renames = {old: new for dependency in reversed(each.wanted_by) for old, new in dependency.rename.items()}
        for own in sorted(_selection(each)):
            destination, tree = renames.get(own, own), each.package.read(own)
            first = owners.get(destination.casefold(), [name])[0]
            if first != name and each.wanted_by[0].parent and name in aliases.with_dependencies(chosen, [first]):
                warnings.append(f"{destination} is that of {first}, not that of its dependency {name}.")
                continue
            if destination != own:
                tree = _with_name(tree, lock.name_of(destination))
            offers[destination] = Offer(name, each.release.version, tree, _dialect(each, own, dialects[name]))
            owners.setdefault(destination.casefold(), []).append(name)
    if clashes := {destination: names for destination, names in sorted(owners.items()) if len(names) > 1}:
        described = "; ".join(f"{destination} is in {' and '.join(names)}" for destination, names in clashes.items())
        example = ",".join(map(lock.name_of, clashes))
        raise MeridianError(
            f"clash between packages: {described}; nothing was changed",
            f"Leave it out of one of them: `meridian mars add SOURCE --exclude {example}`.",
        )
    return offers


def _dialect(chosen: Chosen, destination: str, usual: Dialect | None) -> Dialect | None:
    if not usual or lock.kind_of(destination) != "agent":
        return None
    return chosen.wanted_by[0].dialect or chosen.package.dialect_of(destination, usual)


def _with_name(tree: Tree, name: str) -> Tree:
    """An agent or a skill with a new name in its front matter, so that it no longer answers to the old one."""
    line = rb"(?s)\A(.{0,9}---(?:(?!\n---).)*?\nname[ \t]*:)[^\r\n]*"
    return {
        path: file._replace(content=re.sub(line, rb"\1 " + name.encode(), file.content))
        if path in ("", "SKILL.md")
        else file
        for path, file in tree.items()
    }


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
