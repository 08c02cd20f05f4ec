"""Whole files: replaced atomically, read tolerantly."""

import json
import os
from contextlib import suppress
from pathlib import Path

from meridian.decoding import decode, user_text
from meridian.shapes import Json, parse_object
from meridian.text import encode, plain_newlines

TEMPORARY = ".*." + "[0-9a-f]" * 8 + ".tmp"
"""A glob for the temporary file that stays behind if a process is killed during `replace`."""


def replace(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Replace a file atomically: a reader or a crash sees the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(encode(content) if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        if os.path.lexists(temporary):
            temporary.unlink()
        error.filename = str(path)
        raise


def replace_json(path: Path, value: object) -> None:
    replace(path, json.dumps(value, indent=1, sort_keys=True) + "\n")


def read_text(path: Path) -> str | None:
    """A file's text, with plain newlines; None if there is no such file."""
    data = _read_bytes(path)
    return None if data is None else plain_newlines(decode(data))


def read_user_text(path: Path) -> str | None:
    """Like `read_text`, for a file that a person saved: they are warned if its encoding had to be guessed."""
    data = _read_bytes(path)
    return None if data is None else user_text(data, str(path))


def _read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def read_json(path: Path) -> Json:
    """The file's object; empty if it is absent or damaged."""
    return parse_object(read_text(path) or "{}")


def read_tail(path: Path, size: int, after: int = 0) -> str:
    """At most the last `size` bytes of what follows offset `after`."""
    try:
        with open(path, "rb") as file:
            file.seek(max(after, file.seek(0, os.SEEK_END) - size))
            return file.read(size).decode("utf-8", "replace")
    except FileNotFoundError:
        return ""


def size(path: Path) -> int:
    """A file's size; 0 if there is no such file."""
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0


def names(folder: Path) -> list[str]:
    """The sorted entries of a folder that may not exist, without hidden and half-written ones."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove_folder(folder: Path) -> None:
    """Remove a small folder as far as possible. Links are removed, never followed."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    remove_folder(Path(entry))
                else:
                    os.unlink(entry)
        folder.rmdir()


def remove_tree(path: Path) -> None:
    """Remove a file or a whole folder, if it exists. Folders may be read-only, as those of Go's module cache are."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for folder, inner, _ in os.walk(path):
            for each in (Path(folder, name) for name in inner):
                if not each.is_symlink():
                    each.chmod(0o700)
        shutil.rmtree(path)


def real_path(path: str | Path) -> Path | None:
    """The path with every link followed. None at a loop of links, where `realpath` may leave later ones unfollowed."""
    found = os.path.realpath(path)
    return Path(found) if os.path.realpath(found) == found else None
