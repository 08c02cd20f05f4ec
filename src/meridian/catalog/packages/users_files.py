"""Replace files that the user may have edited, without losing their work or their line endings."""

import shutil
import tempfile
from pathlib import Path

from meridian.catalog.packages import plan, transaction
from meridian.catalog.packages.contents import File
from meridian.errors import MeridianError
from meridian.store import files
from meridian.store.project import user_folder
from meridian.text import encode


def rewrite(root: Path, name: str, text: str) -> dict[str, transaction.Content]:
    """The write that gives a file this text, with its own line endings; none if it has that text already."""
    path = root / name
    if files.read_user_text(path) == text:
        return {}
    if path.is_symlink():
        raise MeridianError(f"{path} is a link", "Replace it with the file that it leads to.")
    if path.exists() and b"\r\n" in path.read_bytes():
        text = text.replace("\n", "\r\n")
    return {name: {"": File(encode(text))}}


def set_aside(root: Path, destinations: list[str]) -> Path:
    """Copy the user's versions of these items to a new folder, and return it."""
    (user_folder() / "replaced").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{root.name}-", dir=user_folder() / "replaced"))
    for destination in destinations:
        source, target = root / plan.MANAGED / destination, folder / destination
        target.parent.mkdir(exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
    return folder
