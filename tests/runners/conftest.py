import subprocess

import pytest

from meridian.verify import checks
from support import TOOLS, runners


class Checkout:
    """A repository in which watched checks run."""

    def __init__(self, folder):
        self.root = folder / "project"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "PYTHONPYCACHEPREFIX": str(TOOLS / "bytecode")}
        self.env["TMPDIR"] = str(folder)
        subprocess.run(["git", "init", "-q", self.root], check=True, env=self.env)

    def create(self, runner, files=None, under="."):
        self.env |= runners.environment(runner, self.env)
        project = runners.create(self.root / under, runner)
        runners.write(self.root / under, files or {})
        return project

    def write(self, files):
        runners.write(self.root, files)

    def check(self, command, watch="plain", sandboxed=False):
        [result] = checks.run([command], self.root, limit=240, env=self.env, sandboxed=sandboxed, watch=watch)
        if not (run := result.tests):
            return result
        # The words of an error differ between versions of a runner, and hold the folder's path.
        tests = {test_id: test._replace(error="") for test_id, test in run.tests.items()}
        unloaded = tuple(each._replace(error="") for each in run.unloaded)
        return result._replace(tests=run._replace(tests=tests, unloaded=unloaded))

    def outcomes(self, result):
        assert result.tests, result.excerpt
        return {test_id: test.outcome for test_id, test in result.tests.tests.items()}

    def details(self, result):
        """Each test's path, name and outcome."""
        return {test_id: test[:3] for test_id, test in result.tests.tests.items()}

    def unloaded(self, result):
        """Whether each file or package that did not load lacks a name."""
        return {each.path: each.lacks_name for each in result.tests.unloaded}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)
