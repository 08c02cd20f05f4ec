"""What tests and benchmarks share."""

import os
import shutil
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
DATA = REPOSITORY / "tests" / "data"
# scripts/test installs the real programs here.
TOOLS = Path(os.environ.get("MERIDIAN_TEST_TOOLS") or Path.home() / ".cache" / "meridian-dev")


def need(present, what):
    """Skip a test whose real part is absent; in CI, fail it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def program(name, *, system=False):
    """The path of a program from our own install, or with `system` also from PATH."""
    folders = [TOOLS / each / "node_modules/.bin" for each in ("harnesses", "node-harnesses")]
    folders += [TOOLS / "conda/bin", TOOLS / name / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders))) or (system and shutil.which(name))
    return Path(need(found, f"{name}, which scripts/test installs"))


def eventually(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value
