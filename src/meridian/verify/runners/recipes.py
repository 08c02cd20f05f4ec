"""Read the commands that a project keeps in `package.json` files, Makefiles and shell scripts."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from meridian.shapes import Json, as_list, as_object, as_text, parse_object

_LARGEST = 256 << 10
_DEEPEST_VARIABLE = 6


def small_text(path: Path) -> str:
    """A file's text with plain line ends. Empty if it is missing, large, or no regular file."""
    try:
        if path.is_file() and path.stat().st_size <= _LARGEST:
            return path.read_text("utf-8-sig", "replace")
    except (OSError, ValueError):
        pass
    return ""


def is_shell_script(path: Path) -> bool:
    text = small_text(path)
    if text.startswith("#!"):
        return re.search(r"\b(ba|da|z|k)?sh\b", text.partition("\n")[0]) is not None
    return path.suffix in ("", ".sh", ".bash") and "\0" not in text


def package_scripts(folder: Path, top: Path) -> tuple[Path, dict[str, str]]:
    """The nearest folder with a `package.json`, and that file's scripts."""
    for package in _up_to(top, folder):
        if manifest := _manifest(package):
            return package, {name: as_text(text) for name, text in as_object(manifest.get("scripts")).items()}
    return folder, {}


def workspaces(folder: Path, top: Path, chosen: Sequence[str]) -> list[Path]:
    """The packages of the workspace around a folder: those with a chosen name or folder, or all if none is chosen."""
    for root in _up_to(top, folder):
        declared = _manifest(root).get("workspaces")
        patterns = [as_text(each) for each in as_list(as_object(declared).get("packages") or declared)]
        patterns += re.findall(r"""(?m)^\s*-\s*["']?([^"'\s#]+)""", small_text(root / "pnpm-workspace.yaml"))
        # `**` is read as one folder and as two, since a full search would go through node_modules.
        patterns = [each.replace("**", depth) for each in patterns for depth in ("*", "*/*")]
        found = {file for each in patterns for file in glob.glob(f"{each}/package.json", root_dir=root)}
        if packages := sorted((root / file).parent for file in found if "node_modules" not in file):
            return [package for package in packages if not chosen or _is_chosen(package, root, chosen)]
    return []


def _is_chosen(package: Path, root: Path, chosen: Sequence[str]) -> bool:
    name = as_text(_manifest(package).get("name"))
    names = (name, name.rpartition("/")[2], os.path.relpath(package, root))
    return any(fnmatch.filter(names, pattern.strip("./")) for pattern in chosen)


def _up_to(top: Path, folder: Path) -> list[Path]:
    folder = Path(os.path.realpath(folder))
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def _manifest(folder: Path) -> Json:
    return parse_object(small_text(folder / "package.json"))


class Makefile:
    """The rules and plain variables of a Makefile. Both sides of a conditional count, and functions are unknown."""

    def __init__(self, folder: Path, read: Callable[[Path], str]) -> None:
        self._folder = folder
        self._read = read
        self._included: set[Path] = set()
        self._variables = {"MAKE": "make", "CURDIR": str(folder)}
        self._needs: dict[str, list[str]] = {}
        self._recipes: dict[str, list[str]] = {}

    def include(self, path: Path) -> None:
        if path in self._included:
            return
        self._included.add(path)
        targets: list[str] = []
        for line in re.sub(r"\\\n\s*", " ", self._read(path)).splitlines():
            if line.startswith("\t"):
                for target in targets:
                    self._recipes[target].append(line)
            elif found := re.match(r"\s*(?:export |override )?\s*([\w.]+)\s*(\+|\?|:*)=\s*([^#]*)", line):
                self._assign(found[1], found[2], found[3].strip())
            elif found := re.match(r"-?include\s+([^#]+)", line):
                for name in self._expand(found[1]).split():
                    self.include(Path(os.path.normpath(self._folder / name)))
            elif found := re.match(r"([^#:=]+)::?([^#;]*)(?:;(.*))?", line):
                targets = self._expand(found[1]).split()
                for target in targets:
                    self._needs.setdefault(target, []).append(found[2])
                    self._recipes.setdefault(target, []).append(found[3] or "")

    def commands(self, arguments: Sequence[str]) -> Iterator[str]:
        """The shell commands that `make` may run with these targets and assignments."""
        self._variables |= dict(word.split("=", 1) for word in arguments if "=" in word)
        first = [target for target in self._needs if not target.startswith(".") and "%" not in target][:1]
        default = self._variables.get(".DEFAULT_GOAL", "").split() or first
        waiting = [word for word in arguments if "=" not in word] or default
        done: set[str] = set()
        while waiting:
            if (target := waiting.pop()) not in done:
                done.add(target)
                waiting += self._expand(" ".join(self._needs.get(target, ()))).split()
                for line in self._recipes.get(target, ()):
                    yield self._expand(line).lstrip("@+- \t").replace("$$", "$")

    def _assign(self, name: str, operator: str, value: str) -> None:
        if operator == "+":
            self._variables[name] = f"{self._variables.get(name, '')} {value}"
        elif operator != "?" or name not in self._variables:
            self._variables[name] = value

    def _expand(self, text: str) -> str:
        for _ in range(_DEEPEST_VARIABLE):
            text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda found: self._variables.get(found[1], ""), text[:8192])
        return text
