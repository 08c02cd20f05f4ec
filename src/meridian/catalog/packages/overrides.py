"""`mars.local.toml`: folders that stand in for packages, on one person's machine."""

from pathlib import Path
from typing import Any

import tomlkit

from meridian.catalog.packages import sources
from meridian.config import toml
from meridian.errors import MeridianError
from meridian.shapes import as_object, as_text
from meridian.store import files

FILE = "mars.local.toml"


def read(root: Path) -> dict[str, Path]:
    """Each overridden package's folder, by the package's name."""
    found: dict[str, Path] = {}
    for name, entry in as_object(toml.load(root / FILE).get("overrides")).items():
        if not (written := as_text(as_object(entry).get("path"))):
            where = toml.locate(root / FILE, ("overrides", name))
            raise MeridianError(f"{where}: the override of {name} has no path", 'Give it path = "FOLDER".')
        found[name] = Path(sources.folder(root, written).path)
    return found


def edited(root: Path, name: str, written: str | None) -> str:
    """The file's text with one override set or, for None, removed."""
    document: Any = tomlkit.parse(toml.read(root / FILE))
    table = document.setdefault("overrides", tomlkit.table(is_super_table=True))
    if written is None:
        table.pop(name, None)
    else:
        table[name] = {"path": written}
    return tomlkit.dumps(document)


def keep_out_of_git(root: Path) -> None:
    """Name the file in the project's .gitignore."""
    path = root / ".gitignore"
    text = files.read_text(path) or ""
    if not path.is_symlink() and FILE not in text:
        with open(path, "a") as file:
            file.write(f"{FILE}\n" if text.endswith("\n") or not text else f"\n{FILE}\n")
