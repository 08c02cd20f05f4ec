"""Tell which test runners a command leads to, by reading it and the scripts that it names. Nothing is run."""

import fnmatch
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.verify import shell
from meridian.verify.runners import recipes
from meridian.verify.runners.observers import for_unittest
from meridian.workspace import git

_RUNNERS = (
    ("pytest",), ("py.test",), ("jest",), ("jest.js",), ("vitest",), ("vitest.mjs",), ("react-scripts", "test"),
    ("go", "test"), ("gotestsum",), ("cargo", "test"), ("cargo", "t"),
)  # fmt: skip
"""A program, and the subcommand that it needs, if any."""
_MODULES = ("pytest", "unittest")
_WRAPPERS = (
    ("env",), ("exec",), ("command",), ("time",), ("nice",), ("nohup",), ("xvfb-run",), ("cross-env",), ("c8",),
    ("nyc",), ("npx",), ("pnpx",), ("uvx",), ("corepack",), ("node",), ("uv", "run"), ("poetry", "run"),
    ("pipenv", "run"), ("pdm", "run"), ("hatch", "run"), ("rye", "run"), ("npm", "exec"), ("pnpm", "exec"),
    ("pnpm", "dlx"), ("yarn", "exec"), ("yarn", "dlx"), ("yarn", "node"),
)  # fmt: skip
"""Commands whose first argument after their options is another command."""
_KEYWORDS = ("{", "}", "!", "if", "then", "else", "elif", "do", "while", "until")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd", "--chdir")
_WORKSPACE_OPTIONS = ("--workspace", "--filter", "-F")
_VALUE_OPTIONS = {
    "cargo": "--config --color -Z",
    "coverage": "--source --rcfile --include --omit --data-file --context --concurrency",
    "env": "-u --unset",
    "make": "-f --file --makefile -I -o -W",
    "nice": "-n",
    "node": "-r --require --import --loader",
    "npm": "-w --package --loglevel",
    "npx": "-p --package",
    "pnpm": "--reporter --loglevel",
    "poetry": "-P --project",
    "python": "-W -X",
    "sh": "-o",
    "timeout": "-k -s --kill-after --signal",
    "uv": "-p -w --python --with --with-editable --with-requirements --extra --group --only-group --no-group "
    "--project --package --env-file --index --index-url --resolution",
    "uvx": "-p --python --with --from",
    "xvfb-run": "-s -n",
}
"""For each program, its other options whose value is the next word."""
_DEEPEST = 12
_MOST_LINES = 2000


def is_recognised(command: str, cwd: Path) -> bool:
    """Whether the command is seen to run pytest, unittest, Jest, Vitest, `go test` or `cargo test`."""
    return _Walk(command, cwd).has_runner


def files_run(command: str, cwd: Path) -> set[Path]:
    """The repository's scripts and Makefiles that the command runs, as absolute paths. No `package.json`."""
    return _Walk(command, cwd).files


def texts_run(command: str, cwd: Path) -> list[str]:
    """The command, and the text of each script and Makefile that it runs, those in `package.json` too."""
    return _Walk(command, cwd).texts


class _Arguments(NamedTuple):
    """A program's arguments, split at the first that is no option."""

    options: Mapping[str, str]
    rest: list[str]
    folder: Path
    """Where the program works, after an option such as `-C`."""


def _arguments(program: str, words: Sequence[str], folder: Path) -> _Arguments:
    with_value = (*_FOLDER_OPTIONS, *_WORKSPACE_OPTIONS, *_VALUE_OPTIONS.get(program, "").split())
    options: dict[str, str] = {}
    rest = list(words)
    while rest and rest[0].startswith(("-", "+")):
        option, equals, value = rest.pop(0).partition("=")
        if rest and not equals and (option in with_value or (program == "sh" and re.fullmatch(r"-\w*o", option))):
            value = rest.pop(0)
        options[option] = value
        if option in _FOLDER_OPTIONS:
            folder = folder / value
    return _Arguments(options, rest, folder)


def _program(word: str) -> str:
    """One name for the spellings of a program, such as `.venv/bin/python3.12` or `jest@29`."""
    name = os.path.basename(word).partition("@")[0]
    if re.fullmatch(r"(python|pypy)[\d.]*", name):
        return "python"
    return {"bash": "sh", "dash": "sh", "zsh": "sh", "gmake": "make"}.get(name, name)


class _Walk:
    """Follows a command through all that it is seen to run."""

    def __init__(self, command: str, cwd: Path) -> None:
        self.has_runner = False
        self.files: set[Path] = set()
        self.texts: list[str] = []
        repository = git.locate(cwd)
        self._top = (repository.top if repository else cwd).resolve()
        self._seen: set[tuple[str, Path]] = set()
        self._depth = 0
        self._shell(command, cwd.resolve())

    def _shell(self, text: str, folder: Path) -> None:
        """Follow a command line or a whole script."""
        if (text, folder) in self._seen or self._depth >= _DEEPEST or len(self._seen) >= _MOST_LINES or "\0" in text:
            return
        self._seen.add((text, folder))
        self.texts.append(text)
        self._depth += 1
        outer: list[Path] = []
        variables: dict[str, str] = {}
        for part in _parts(text):
            if part == "(":
                outer.append(folder)
            elif part == ")" and outer:
                folder = outer.pop()
            elif isinstance(part, list):
                words = _expanded(part, variables)
                if words[:1] not in (["cd"], ["pushd"]):
                    self._command(words, folder)
                elif os.path.isdir(folder / words[-1]):
                    folder = Path(os.path.realpath(folder / words[-1]))
        self._depth -= 1

    def _command(self, words: Sequence[str], folder: Path) -> None:
        while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
            words = words[1:]
        if not words:
            return
        program = _program(words[0])
        arguments = _arguments(program, words[1:], folder)
        rest, folder = arguments.rest, arguments.folder
        subcommand = (program, *rest[:1])
        if (program,) in _RUNNERS or subcommand in _RUNNERS:
            self.has_runner = True
        elif program == "command" and arguments.options:
            return  # `command -v pytest` only looks the program up.
        elif (program,) in _WRAPPERS:
            if program == "node" and rest:
                self._note(folder / rest[0])
            self._command(rest, folder)
        elif subcommand in _WRAPPERS or subcommand == ("coverage", "run"):
            inner = _arguments(program, rest[1:], folder)
            if "-m" in inner.options or program == "coverage":
                self._python(inner)
            else:
                self._command(inner.rest, inner.folder)
        elif program == "timeout":
            self._command(rest[1:], folder)
        elif program == "python":
            self._python(arguments)
        elif program in ("npm", "pnpm", "yarn"):
            self._package_manager(program, arguments)
        elif program in ("run-s", "run-p", "npm-run-all"):
            for pattern in rest:
                self._package_script(pattern, [], folder)
        elif program == "make":
            self._make(arguments)
        elif program in ("sh", "source") or words[0] == ".":
            if rest and any(re.fullmatch(r"-\w*c\w*", option) for option in arguments.options):
                self._shell(rest[0], folder)
            elif rest:
                self._script(folder / rest[0], rest[1:], folder)
        if "/" in words[0]:
            self._script(folder / words[0], words[1:], folder)

    def _python(self, arguments: _Arguments) -> None:
        # Short options can be joined, as in `-Bm pytest` and `-mpytest`.
        joined = [found[1] for option in arguments.options if (found := re.fullmatch(r"-[BbEIOSsuq]*m(.*)", option))]
        words = [*filter(None, joined), *arguments.rest]
        if not words or "-c" in arguments.options:
            return
        if not joined:
            self._note(arguments.folder / words[0])
            self.has_runner |= for_unittest.is_test_script(str(arguments.folder / words[0]))
        elif words[0] in _MODULES:
            self.has_runner = True
        else:
            self._command(words, arguments.folder)

    def _package_manager(self, program: str, arguments: _Arguments) -> None:
        options, words, folder = dict(arguments.options), arguments.rest, arguments.folder
        if words[:1] == ["workspace"] and len(words) > 2:
            options["--workspace"], words = words[1], words[2:]
        elif words[:1] == ["workspaces"]:
            options["--workspaces"], words = "", words[1:]
        while words and words[0] in ("run", "run-script", "foreach"):
            more, words, folder = _arguments(program, words[1:], folder)
            options |= more
        if not words:
            return
        if program == "npm":  # Only npm takes its own options after the script's name too.
            more, _, folder = _arguments(program, words[1 : words.index("--") if "--" in words else None], folder)
            options |= more
        chosen = [options[name] for name in (*_WORKSPACE_OPTIONS, "-w") if options.get(name)]
        is_recursive = bool(chosen or options.keys() & {"-r", "--recursive", "--workspaces", "-ws"})
        name = "test" if words[0] in ("t", "tst") else words[0]
        for package in recipes.workspaces(folder, self._top, chosen) if is_recursive else [folder]:
            if not self._package_script(name, words[1:], package) and program != "npm":
                self._command(words, package)  # pnpm and Yarn also run an installed program by its name.

    def _package_script(self, pattern: str, extra: Sequence[str], folder: Path) -> bool:
        """Follow the scripts of `package.json` with this name. False if there is none."""
        package, scripts = recipes.package_scripts(folder, self._top)
        names = fnmatch.filter(scripts, pattern)
        for name in names:
            passed_on = " ".join(word for word in extra if word != "--")
            for text in (scripts.get(f"pre{name}"), f"{scripts[name]} {passed_on}", scripts.get(f"post{name}")):
                self._shell(text or "", package)
        return bool(names)

    def _make(self, arguments: _Arguments) -> None:
        options, rest, folder = dict(arguments.options), arguments.rest, arguments.folder
        words: list[str] = []
        while rest:  # Options may come between the targets.
            words.append(rest[0])
            more, rest, folder = _arguments("make", rest[1:], folder)
            options |= more
        named = [options[option] for option in ("-f", "--file", "--makefile") if option in options]
        paths = [folder / name for name in named or ("GNUmakefile", "makefile", "Makefile")]
        makefile = recipes.Makefile(folder, self._read)
        if path := next(filter(os.path.isfile, paths), None):
            makefile.include(path)
        for line in makefile.commands([word for word in words if not word.isdigit()]):
            self._shell(line, folder)

    def _script(self, path: Path, arguments: Sequence[str], folder: Path) -> None:
        if not recipes.is_shell_script(path) or not (text := self._read(path)):
            return
        text = re.sub(r"""\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)""", lambda _: str(path.parent), text)
        text = re.sub(r'"?\$\(git rev-parse --show-toplevel\)"?', lambda _: f'"{self._top}"', text)
        self._shell(text.replace('"$@"', " ".join(arguments)), folder)

    def _note(self, path: Path) -> None:
        """Note a Python or JavaScript program as run. Its text is not followed."""
        path = Path(os.path.realpath(path))
        if path.is_relative_to(self._top) and "node_modules" not in path.parts and os.path.isfile(path):
            self.files.add(path)

    def _read(self, path: Path) -> str:
        """The text of a small file of the repository, which is noted as run. Empty for any other."""
        path = Path(os.path.realpath(path))
        is_installed = not {"node_modules", ".venv", "venv"}.isdisjoint(path.parts[len(self._top.parts) :])
        if is_installed or not path.is_relative_to(self._top) or not (text := recipes.small_text(path)):
            return ""
        self.files.add(path)
        self.texts.append(text)
        return text


def _parts(text: str) -> list[list[str] | str]:
    """The simple commands and operators of a script. The rest of a line that is not understood is passed over."""
    text = re.sub(r"(?ms)<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?^\s*\1$", r"\2", text)  # here-documents
    text = re.sub(r"\$\{\w+:?[-=]([^{}]*)\}", r"\1", text)  # A variable with a default is taken to be unset.
    text = re.sub(r"\$\([^()]*\)|`[^`]*`|\$\{[^{}]*[^\w{}][^{}]*\}", "$UNKNOWN", text)
    text = re.sub(r"(?m)^\s*(function\s+)?[\w-]+\s*\(\)", "", text)  # A function's body counts as run.
    parts: list[list[str] | str] = []
    while text:
        line = shell.split(text)
        parts += line.parts
        text = line.unread.partition("\n")[2]
    return parts


def _expanded(words: list[str], variables: dict[str, str]) -> list[str]:
    """A command with the values of the variables that its script has set. An assignment adds to `variables`."""
    expanded: list[str] = []
    for word in words:
        new = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word)[:4096]
        expanded += new.split() if word.startswith("$") else [new]
    for word in expanded:
        if assignment := re.fullmatch(r"(\w+)=(.*)", word):
            variables[assignment[1]] = assignment[2]
        elif word != "export":
            break
    return expanded
