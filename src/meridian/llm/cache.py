"""The folder of fetched and converted models. A model is there whole or not at all."""

import os
import re
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from meridian.llm.dimensions import GB
from meridian.llm.types import ModelError, Notify
from meridian.store import locks


class Unobtainable(ModelError):
    """This model cannot be fetched or stored here, although another model might be."""


def root() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("MERIDIAN_MODEL_CACHE") or f"{shared}/meridian/models").expanduser().absolute()


def folder_for(source: Path | str, variant: str) -> Path:
    """Where the `variant` of a repository or of a local folder is kept. A folder that changes gets a new place."""
    if isinstance(source, Path):
        stamps = [(str(path), path.stat().st_mtime_ns) for path in sorted(source.glob("*.*")) if path.is_file()]
        source = f"{source.name}-{zlib.crc32(ascii(stamps).encode()):08x}"
    return root() / re.sub(r"[^\w.-]", "--", f"{source}.{variant}")


def has(folder: Path) -> bool:
    """Whether the folder holds a model's weights."""
    return any(folder.glob("*.gguf")) or any(folder.glob("*.safetensors"))


def provide(folder: Path, fill: Callable[[Path], None], notify: Notify) -> Path:
    """Return a model's folder, first having `fill` make it if it is not there yet.

    `fill` works in a hidden folder, where it may find what an interrupted attempt had finished.
    """
    if has(folder):
        return folder
    lock = folder.with_name(f".{folder.name}.lock")
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        if locks.is_held(lock):
            notify(f"Waiting for another process that is preparing {folder.name}")
        with locks.locked(lock):
            if not has(folder):
                partial.mkdir(exist_ok=True)
                fill(partial)
                _publish(partial, folder)
    except OSError as error:
        raise ModelError(
            "other",
            f"cannot prepare the model in {root()}: {error.strerror or error}",
            "Check that folder's permissions and free space, or name another in MERIDIAN_MODEL_CACHE.",
        ) from None
    return folder


def require_space(size: float) -> None:
    if (free := shutil.disk_usage(root()).free) < size:
        raise Unobtainable(
            "other",
            f"the model needs {format_size(size)} in {root()}, where {format_size(free)} is free",
            "Free some space, or name another folder in MERIDIAN_MODEL_CACHE.",
        )


def format_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= GB else f"{size / 1e6:.0f} MB"


def _publish(partial: Path, folder: Path) -> None:
    """Give a finished folder its real name, once its files are on disk. Its subfolders were scratch space."""
    for path in partial.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            with open(path, "rb") as file:
                os.fsync(file.fileno())
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
