"""Tell the files that judge a change from the change itself, by the conventions of common test runners."""

import os
import re
from collections.abc import Sequence

_TEST = (
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|spec|testdata|e2e)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$"
    r"|[_.-](tests?|spec)\.\w+$|[a-z0-9](Tests?|Spec)\.\w+$|\.(bats|snap|ambr|golden)$"
)
_RUNNER_FILES = (
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|\.rspec|\.mocharc\.\w+|phpunit\.xml(\.dist)?"
    r"|(jest|vitest|playwright|cypress|karma)\.(config|conf|setup|workspace)(\.\w+)+|setupTests\.\w+)$"
)
_CHECK_SETTINGS = (
    r"(^|/)(\.?ruff\.toml|\.?mypy\.ini|\.flake8|\.?pylintrc|pyrightconfig\.json|\.eslint(rc[\w.]*|ignore)"
    r"|eslint\.config\.\w+|\.golangci\.\w+|\.?clippy\.toml|\.npmrc|\.cargo/config(\.toml)?|(site|user)customize\.py)$"
)
_CHECK_SCRIPT = (
    r"(?i)(^|[/_.-])(run_?)?(tests?|checks?|verify|validate|lint|spec|smoke|accept(ance)?|grade|ci)([/_.-]|$)"
    r"|(make|just)file$|\.mk$"
)
_SUPPORT = (
    r"(^|/)(test_?(utils?|helpers?)[/.]|(jest|vitest)[._-]setup\.|__fixtures__/)"
    r"|((^|/)(expected[^/]*|golden/.*|snapshots/.*)|^fixtures/.*)\.(txt|out|json|ya?ml|csv|html|xml|md)$|(^|/)expected$"
)
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "package.json", "Makefile", "justfile", "Cargo.toml")
_INTERPRETER = r"(?:\S*/)?(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl)\s+(?:-\w+\s+)*"
_SCRIPT = rf"""(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:{_INTERPRETER})?["']?([^\s;&|)"']+)"""


def is_in_suite(path: str) -> bool:
    """Whether a file is a test or a test's data."""
    return bool(re.search(_TEST, path))


def is_test(path: str) -> bool:
    """Whether a file is a test, a test's data, or a test runner's own configuration."""
    return is_in_suite(path) or bool(re.search(_RUNNER_FILES, path))


def supports_tests(path: str) -> bool:
    """Whether a file outside the suite is named like a helper of tests, or like the output that one expects."""
    return bool(re.search(_SUPPORT, path))


def configures_checks(path: str) -> bool:
    """Whether a file configures a linter or a type checker, or can change what a test command starts."""
    return bool(re.search(_CHECK_SETTINGS, path))


def is_check_script(path: str) -> bool:
    """Whether a script that a check runs is named like a check. Any other may be the program under test."""
    return bool(re.search(_CHECK_SCRIPT, path))


def may_configure_tests(path: str) -> bool:
    return os.path.basename(path) in _SHARED_FILES


def test_settings(content: str) -> list[str]:
    """The lines of a general project file that say how tests run: a table, make target or npm script for them."""
    found: list[str] = []
    inside = False
    for line in content.splitlines():
        if re.match(r"\[|[\w.-]+\s*:(?!=)", line):
            inside = bool(re.match(r"\[.*(test|coverage)|(test|check)[\w-]*\s*:", line))
        if line.strip() and (inside or re.match(r'\s*"(pre|post)?test[\w:-]*"\s*:', line)):
            found.append(line.strip().rstrip(","))
    return found


def scripts_in(commands: Sequence[str]) -> set[str]:
    """The files that shell commands run as programs."""
    return {os.path.normpath(path) for command in commands for path in re.findall(_SCRIPT, command)}
