"""Files in a worktree that git ignores. Most are build output; the rest may be work that no merge would bring."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from meridian.workspace import git
from meridian.workspace.git import Repository

CACHES = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".coverage"),
    *(".venv/", "node_modules/", ".eslintcache", ".DS_Store", ".aider.tags.cache.v*/"),
    *(".pnp.cjs", ".pnp.loader.mjs", "**/.yarn/install-state.gz", "**/.yarn/unplugged/"),
)
"""Never work, whether the project ignores them or not."""

_GENERATED = (
    *(pattern.rstrip("/") for pattern in CACHES),
    *(".git", ".cache", ".*_cache", ".nox", ".gradle", ".next", ".nuxt", ".output", ".svelte-kit", ".turbo", ".vite"),
    *(".parcel-cache", ".nyc_output", ".yarn", ".pnp.*", ".pnpm-store", "htmlcov", ".coverage.*", "coverage.*"),
    *("*.egg-info", ".eggs", "*.log", "*.o", "*.a", "*.so", "*.dylib", "*.class", "*.jar", "*.map", "*.tsbuildinfo"),
    *("*.test", "*.prof", "*.swp", "junit*.xml"),
)
# Away from a manifest, a folder of such a name is more likely a package that an ignore rule hides by accident.
_OUTPUT_FOLDERS = {"build", "_build", "dist", "out", "target", "obj", "coverage", ".build"}
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"),
    *("build.gradle.kts", "Makefile", "CMakeLists.txt", "mix.exs", "Package.swift", "conf.py"),
)
_OUTPUT_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


def ignored_files(repository: Repository, index: dict[str, str] | None = None) -> set[str]:
    """The ignored files that do not look like build output or caches."""
    options = ("-z", "--others", "--ignored", "--directory", "--exclude-standard", "--exclude=.meridian/")
    entries = git.split(repository.run("ls-files", *options, env=index))
    return {path for entry in entries for path in _files_in(repository.top, PurePath(entry))}


def _files_in(top: Path, path: PurePath) -> Iterator[str]:
    place = top / path
    if any(fnmatch.fnmatchcase(part, pattern) for part in path.parts for pattern in _GENERATED):
        return
    if any(_is_output_folder(top, each) for each in (path, *path.parents)):
        return
    if place.is_symlink() or not place.is_dir():
        yield str(path)
    elif os.access(place, os.R_OK | os.X_OK) and not any((place / name).exists() for name in _OUTPUT_MARKERS):
        for name in os.listdir(place):
            yield from _files_in(top, path / name)


def _is_output_folder(top: Path, path: PurePath) -> bool:
    if path.name not in _OUTPUT_FOLDERS or not (top / path).is_dir():
        return False
    return len(path.parts) == 1 or any((top / path.parent / name).exists() for name in _MANIFESTS)
