"""The type checkers and linters that a project's files can show it to use."""

import re
from fnmatch import fnmatch
from typing import Literal, NamedTuple

Kind = Literal["typecheck", "lint"]


class Tool(NamedTuple):
    kind: Kind
    command: str
    suffixes: tuple[str, ...]
    files: tuple[str, ...]
    """Patterns for the names of its own configuration files."""
    table: str = ""
    """A regular expression for its table in a file that several tools share."""
    marker: str = ""
    """A file that shows the tool to apply, but is more than its configuration."""
    runs_code: bool = True
    """It loads plug-ins or build scripts from the project."""

    def settings_in(self, name: str, content: str | None) -> str | None:
        """The part of a file that configures this tool, if any."""
        if any(fnmatch(name, pattern) for pattern in self.files):
            return content
        if not (self.table and name in _SHARED and content):
            return None
        tables = re.findall(rf"(?ms)^\[\[?(?:{self.table})\b.*?(?=^\[|\Z)", content)
        return "\n".join(table.strip() for table in tables) or None

    def may_read(self, name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in self.files) or bool(self.table and name in _SHARED)


_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTHON = (".py", ".pyi")
_SCRIPT = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".vue")
TOOLS = (
    Tool("typecheck", "pyright", _PYTHON, ("pyrightconfig.json",), r"tool\.pyright", runs_code=False),
    Tool("typecheck", "mypy --cache-dir=/dev/null", _PYTHON, ("mypy.ini", ".mypy.ini"), r"(?:tool\.)?mypy"),
    Tool("typecheck", "tsc --noEmit --pretty false", _SCRIPT, ("tsconfig.json",), runs_code=False),
    Tool("typecheck", "go build -o /dev/null ./...", (".go",), (), marker="go.mod", runs_code=False),
    Tool("typecheck", "cargo check --quiet --message-format short", (".rs",), (), marker="Cargo.toml"),
    Tool(
        "lint",
        "ruff check --no-fix --no-cache --output-format concise",
        _PYTHON,
        ("ruff.toml", ".ruff.toml"),
        r"tool\.ruff",
        runs_code=False,
    ),
    Tool("lint", "flake8", _PYTHON, (".flake8",), "flake8"),
    Tool("lint", "eslint .", _SCRIPT, ("eslint.config.*", ".eslintrc*")),
    Tool("lint", "go vet ./...", (".go",), (), marker="go.mod", runs_code=False),
    Tool(
        "lint",
        "cargo clippy --quiet --message-format short -- -D warnings",
        (".rs",),
        ("clippy.toml",),
        marker="Cargo.toml",
    ),
)
