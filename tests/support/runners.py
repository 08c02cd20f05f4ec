"""A tiny project for each test runner: a function `add`, and one passing test of it.

project = runners.create(meridian.root, "go")   # writes the files, and commits nothing
meridian.env |= runners.environment("go", meridian.env)
meridian.run("-p", "...", "--worktree", "--check", project.check)
"""

import os
import shutil
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from support import TOOLS, need

INSTALLED = TOOLS / "test-runners"


class Project(NamedTuple):
    check: str
    source: str
    """The file that holds `add`, whose result is spelt `a + b`."""
    tests: str
    """The file that holds the test, which expects `add(1, 2)` to be 3."""
    test_id: str
    files: dict


_ADD_PY = "def add(a, b):\n    return a + b\n"
PROJECTS = {
    "pytest": Project(
        "python -m pytest -q -p no:cacheprovider",
        "calc.py",
        "test_calc.py",
        "test_calc.py::test_add",
        {"calc.py": _ADD_PY, "test_calc.py": "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"},
    ),
    "unittest": Project(
        "python -m unittest",
        "calc.py",
        "test_calc.py",
        "test_calc.py::Calc::test_add",
        {
            "calc.py": _ADD_PY,
            "test_calc.py": """\
                import unittest

                import calc


                class Calc(unittest.TestCase):
                    def test_add(self):
                        self.assertEqual(calc.add(1, 2), 3)
                """,
        },
    ),
    "jest": Project(
        "jest",
        "calc.js",
        "calc.test.js",
        "calc.test.js::adds",
        {
            "package.json": '{"name": "calc", "scripts": {"test": "jest"}, "jest": {"transform": {}}}\n',
            "calc.js": "exports.add = (a, b) => a + b;\n",
            "calc.test.js": """\
                const calc = require("./calc");

                test("adds", () => {
                  expect(calc.add(1, 2)).toBe(3);
                });
                """,
        },
    ),
    "vitest": Project(
        "vitest run --globals",
        "calc.js",
        "calc.test.js",
        "calc.test.js::adds",
        {
            ".gitignore": "node_modules\n",
            "package.json": '{"name": "calc", "type": "module", "scripts": {"test": "vitest run --globals"}}\n',
            "calc.js": "export const add = (a, b) => a + b;\n",
            "calc.test.js": """\
                import * as calc from "./calc.js";

                test("adds", () => {
                  expect(calc.add(1, 2)).toBe(3);
                });
                """,
        },
    ),
    "go": Project(
        "go test ./...",
        "calc.go",
        "calc_test.go",
        "calc::TestAdd",
        {
            "go.mod": "module calc\n\ngo 1.20\n",
            "calc.go": "package calc\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n",
            "calc_test.go": (
                'package calc\n\nimport "testing"\n\n'
                'func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("wrong sum")\n\t}\n}\n'
            ),
        },
    ),
    "cargo": Project(
        "cargo test -q",
        "src/lib.rs",
        "src/lib.rs",
        "src/lib.rs::tests::adds",
        {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": """\
                pub fn add(a: i32, b: i32) -> i32 {
                    a + b
                }

                #[cfg(test)]
                mod tests {
                    #[test]
                    fn adds() {
                        assert_eq!(super::add(1, 2), 3);
                    }
                }
                """,
        },
    ),
}


def create(folder, runner):
    write(folder, PROJECTS[runner].files)
    return PROJECTS[runner]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def environment(runner, env):
    """The variables to add to `env` so that the runner is found. Skips the test if it is not installed."""
    if runner in ("pytest", "unittest"):
        # The plugins that our own tests use would double the time that pytest takes to start.
        return {"PATH": _path([Path(sys.executable).parent], env), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if runner in ("jest", "vitest"):
        folders = [_folder_of(runner, INSTALLED / "node_modules/.bin"), _folder_of("node")]
        return {"PATH": _path(folders, env)}
    path = _path([_folder_of(runner, TOOLS / "package-managers/conda/bin")], env)
    if runner == "go":
        # With one cache for all tests, the standard library is compiled once.
        return {
            "PATH": path,
            "GOCACHE": str(TOOLS / "package-managers/go-build"),
            "GOTOOLCHAIN": "local",
            "GOFLAGS": "-vet=off",
        }
    return {"PATH": path, "RUSTUP_HOME": _RUSTUP_HOME, "CARGO_NET_OFFLINE": "true"}


_RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")


def _folder_of(program, installed=None):
    found = (installed and shutil.which(program, path=installed)) or shutil.which(program)
    return Path(need(found, f"{program}, which scripts/test installs")).parent


def _path(folders, env):
    known = env["PATH"].split(os.pathsep)
    return os.pathsep.join([*(str(folder) for folder in folders if str(folder) not in known), *known])
