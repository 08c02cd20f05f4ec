"""Choose the checks that run tests. A linter's complaint about another agent's tests says nothing of the change."""

import re
from collections.abc import Sequence
from pathlib import Path

from meridian.verify.preparing import prepares
from meridian.verify.runners import recognition

_LINTER_OR_FORMATTER = (
    r"(?<![\w./-])(?:\S*/)?(?:ruff|flake8|pylint|mypy|pyright|black|isort|eslint|biome|prettier|tsc|shellcheck|clippy"
    r"|vet|gofmt|fmt|format|(?:golangci-)?lint|type-?check)(?![\w./])"
)


def commands(checks: Sequence[str], folder: Path) -> list[str]:
    """The checks with a known test runner, and the steps that build for them. Failing that, all but linters."""
    known = [each for each in checks if recognition.is_recognised(each, folder)]
    if known:
        return [each for each in checks if each in known or prepares(each)]
    return [each for each in checks if not re.search(_LINTER_OR_FORMATTER, each)]
