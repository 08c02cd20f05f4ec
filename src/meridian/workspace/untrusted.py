"""Read and write in a folder that an agent can write too, without following a link or hanging on a pipe there."""

import os
import stat
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

_LARGEST_FILE = 1 << 28


def read(top: Path, name: str) -> bytes:
    """A plain file under `top`. Empty if it is missing, or is anything else."""
    with suppress(OSError, ValueError), folder(top, os.path.dirname(name), make=False) as parent:
        descriptor = os.open(os.path.basename(name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode):
                return os.read(descriptor, min(status.st_size, _LARGEST_FILE))
        finally:
            os.close(descriptor)
    return b""


def write(top: Path, name: str, content: str | bytes, modified: int | None = None) -> None:
    """Put a file in place of whatever has its name. `modified` is its time, in nanoseconds."""
    last = os.path.basename(name)
    with folder(top, os.path.dirname(name)) as parent:
        _remove(parent, last)
        with open(os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent), "wb") as file:
            file.write(os.fsencode(content))
            file.flush()
            if modified:
                os.utime(file.fileno(), ns=(modified, modified))


def remove(top: Path, name: str) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    with folder(top, os.path.dirname(name)) as parent:
        _remove(parent, os.path.basename(name))


@contextmanager
def folder(top: Path, name: str, *, make: bool = True) -> Generator[int, None, None]:
    """The descriptor of a folder under `top`. With `make`, whatever else stands in its place is replaced."""
    if not name:
        with _opened(top) as descriptor:
            yield descriptor
        return
    above, _, last = name.rpartition("/")
    with folder(top, above, make=make) as parent:
        if make:
            with suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(last, dir_fd=parent).st_mode):
                    os.unlink(last, dir_fd=parent)
            with suppress(FileExistsError):
                os.mkdir(last, dir_fd=parent)
        with _opened(last, parent) as descriptor:
            yield descriptor


def _remove(parent: int, name: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            import shutil

            shutil.rmtree(name, dir_fd=parent)
        else:
            os.unlink(name, dir_fd=parent)


@contextmanager
def _opened(path: Path | str, parent: int | None = None) -> Generator[int, None, None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
