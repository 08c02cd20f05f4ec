"""Find the file that holds a Rust test."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

_FUNCTION = r"\bfn\s+(?:r#)?(\w+)"
_MACRO_ARGUMENT = r"(\w+)\s*[,:(]"


def locate(root: Path, test: str) -> tuple[str, str]:
    """The file and the function of a test such as `parser::tests::reads`, in the crate that starts at `root`.

    The file is empty if it cannot be told. A macro such as rstest's makes `reads::case_1` of the function `reads`.
    """
    parts = [part.removeprefix("r#") for part in test.split("::")]
    # The files of the modules around the test, the innermost first.
    modules = [root.parent.joinpath(*parts[:length]) for length in range(len(parts) - 1, 0, -1)]
    files = [*(file for module in modules for file in (Path(f"{module}.rs"), module / "mod.rs")), root]
    for name in reversed(parts[-2:]):
        for file in files:
            if name in _names(file, _FUNCTION):
                return str(file), name
        # A `#[path]` attribute can put a module anywhere.
        elsewhere = [file for file in _files_under(root.parent) if name in _names(file, _FUNCTION)]
        if len(elsewhere) == 1 and name == parts[-1]:
            return str(elsewhere[0]), name
    return next((str(file) for file in files if parts[-1] in _names(file, _MACRO_ARGUMENT)), ""), parts[-1]


@cache
def _files_under(folder: Path) -> list[Path]:
    # A crate's first file may lie beside Cargo.toml, and so beside the build's output.
    return list(folder.glob("*.rs") if (folder / "Cargo.toml").exists() else folder.rglob("*.rs"))


@cache
def _names(file: Path, pattern: str) -> set[str]:
    try:
        return set(re.findall(pattern, file.read_text("utf-8", "replace")))
    except (OSError, ValueError):
        return set()
