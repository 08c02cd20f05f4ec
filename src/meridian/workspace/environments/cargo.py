"""Cargo needs no copy: its registry's cache is shared. But each checkout must build into a folder of its own.

Cargo judges a build by the sources' times, so in a shared folder it would take one checkout's build for another's.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from meridian.shapes import as_object
from meridian.store import files

# The keys of `[build]` in Cargo's configuration, each with the variables that override it, the strongest first.
_FOLDERS = {"target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"), "build-dir": ("CARGO_BUILD_BUILD_DIR",)}


def variables(cwd: Path, top: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that make Cargo build in the worktree at `top`, if it is configured to build outside it."""
    inside = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(top)]
    configs = [folder / ".cargo" for folder in (cwd, *cwd.parents)]
    configs.append(Path(env.get("CARGO_HOME") or os.path.join(env.get("HOME", "/"), ".cargo")))
    named = {key: [cwd / env[name] for name in names if env.get(name)] for key, names in _FOLDERS.items()}
    for config in configs:
        for key, value in _build_table(config).items():
            if key in named and isinstance(value, str):
                named[key].append(Path("/", value) if value.startswith("{") else config.parent / value)
    root = next((folder for folder in reversed(inside) if (folder / "Cargo.toml").exists()), cwd)
    return {
        _FOLDERS[key][0]: str(root / "target")
        for key, folders in named.items()
        if folders and not folders[0].resolve().is_relative_to(top)
    }


def _build_table(folder: Path) -> Mapping[str, object]:
    if not (file := next(filter(os.path.isfile, (folder / "config", folder / "config.toml")), None)):
        return {}
    import tomllib

    try:
        return as_object(tomllib.loads(files.read_text(file) or "").get("build"))
    except (OSError, tomllib.TOMLDecodeError):
        return {}
