"""Change several files and folders, all or none.

Everything new is first written to a staging folder, and a list of steps after it. Renames then swap old for new.
Deleting the list commits; while it exists, `recover` puts everything back.
"""

import os
import shutil
import signal
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from meridian.catalog.packages import contents, lock, manifest, overrides
from meridian.shapes import Json, as_list, as_objects, as_text
from meridian.store import files

Content = contents.Tree | str | None
"""Files, the text of a link, or None to remove what is there."""

_STAGING = ".mars-install"


def is_inside(root: Path, path: Path) -> bool:
    """Whether writing at a path stays in the project, and out of git's own folder, whatever links lie above it."""
    parent, top = Path(os.path.realpath(path.parent)), root.resolve()
    return parent.is_relative_to(top) and ".git" not in str(parent.relative_to(top)).lower().split("/")


def is_pending(root: Path) -> bool:
    """Whether a change is under way, or was interrupted."""
    return os.path.lexists(root / _STAGING)


def apply(root: Path, writes: Mapping[str, Content]) -> None:
    """Make all the writes, or none. Their keys are paths relative to `root`."""
    if not writes:
        return
    staging = root / _STAGING
    with _uninterrupted():
        staging.mkdir()
        try:
            (staging / ".gitignore").write_text("*\n")
            steps = [_stage(root, name, staging / f"{n}.new", new) for n, (name, new) in enumerate(writes.items())]
            made = {str(above) for name in writes for above in Path(name).parents if not (root / above).exists()}
            files.replace_json(staging / "steps.json", {"steps": steps, "folders": sorted(made, reverse=True)})
            for number, name in enumerate(writes):
                _swap(root / name, staging / f"{number}.new", staging / f"{number}.old")
            (staging / "steps.json").unlink()
        finally:
            recover(root)


def recover(root: Path) -> bool:
    """Undo a change that did not finish, and say whether there was one."""
    staging = root / _STAGING
    if staging.is_symlink() or not staging.exists():
        return False
    record = files.read_json(staging / "steps.json")
    for number, step in reversed(list(enumerate(as_objects(record.get("steps"))))):
        # The list of steps could have come with a clone, so its paths are not trusted.
        if _is_ours(root, name := as_text(step.get("path"))):
            _undo(root / name, staging / f"{number}.new", staging / f"{number}.old", as_text(step.get("checksum")))
    for name in map(as_text, as_list(record.get("folders"))):
        if is_inside(root, root / name):
            with suppress(OSError):
                (root / name).rmdir()
    (staging / "steps.json").unlink(missing_ok=True)
    shutil.rmtree(staging)
    return bool(record)


def _stage(root: Path, name: str, staged: Path, content: Content) -> Json:
    """Write new content into the staging folder, and return the step that `recover` would need to undo it."""
    if isinstance(content, str):
        staged.symlink_to(content)
    elif content is not None:
        for path, file in content.items():
            contents.write_new(staged / path, file)
            # After a power cut, an empty file would pass for a local edit.
            with open(staged / path, "rb") as written:
                os.fsync(written.fileno())
        if name in (manifest.FILE, lock.FILE) and (root / name).exists():
            shutil.copymode(root / name, staged)
    return {"path": name, "checksum": contents.checksum_at(staged)}


def _swap(target: Path, new: Path, old: Path) -> None:
    if new.is_file() and target.is_file():
        # Copied rather than moved, so that there is no moment without the file.
        shutil.copy2(target, old, follow_symlinks=False)
    elif os.path.lexists(target):
        target.rename(old)
    if os.path.lexists(new):
        target.parent.mkdir(parents=True, exist_ok=True)
        new.replace(target)


def _undo(target: Path, new: Path, old: Path, checksum: str) -> None:
    """Put back what one step replaced. Anything that the user has changed since the interruption stays as it is."""
    if checksum and not os.path.lexists(new) and contents.checksum_at(target) == checksum:
        target.rename(new)
    if os.path.lexists(old) and not os.path.lexists(target):
        old.rename(target)


def _is_ours(root: Path, name: str) -> bool:
    """Whether a path is one that an install could have written."""
    expected = name in (manifest.FILE, lock.FILE, overrides.FILE) or lock.DESTINATION.fullmatch(
        "/".join(name.split("/")[-2:])
    )
    return bool(expected) and is_inside(root, root / name)


@contextmanager
def _uninterrupted() -> Generator[None, None, None]:
    """Hold back the signals that can be held back, so that only SIGKILL or a power cut leaves work for `recover`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
