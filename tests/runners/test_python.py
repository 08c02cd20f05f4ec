import os
import re

import pytest

from meridian.process import sandbox
from support import need, program, runners

MIXED = """
    import os, subprocess, sys, unittest
    import pytest
    import calc

    @pytest.fixture
    def bad_teardown():
        yield
        raise RuntimeError

    class TestGroup:
        @pytest.mark.parametrize("value", [1, __file__])
        def test_values(self, value): assert value == 1

    class Cases(unittest.TestCase):
        def test_subtests(self):
            for value in (0, 1):
                with self.subTest(value): self.assertTrue(value)

    def test_new_name(): calc.subtract(1, 2)
    def test_none(): None.real
    def test_teardown(bad_teardown): pass
    def test_skip(): pytest.skip()
    @pytest.mark.xfail
    def test_expected(): assert False

    def test_runs_others():
        assert subprocess.run([sys.executable, "-m", "unittest", "inner"]).returncode == 0
        pytest.main(["-q", "inner.py::Inner::test_inner"])
        unittest.main("inner", argv=["x", "Inner.test_inner"], exit=False)

    def test_forks():
        if os.fork() == 0:
            os._exit(0)
        os.wait()
"""
INNER = """
    import os, unittest
    class Inner(unittest.TestCase):
        def test_inner(self): pass
        def test_leaves(self): os._exit(0)
"""


def test_pytest_gives_each_result_of_the_outermost_run(checkout):
    project = checkout.create("pytest", {"test_mixed.py": MIXED, "inner.py": INNER}, under="sub")
    result = checkout.check(f"cd sub && {project.check} > log")
    assert checkout.outcomes(result) == {
        "sub/test_calc.py::test_add": "passed",
        "sub/test_mixed.py::TestGroup::test_values[1]": "passed",
        "sub/test_mixed.py::TestGroup::test_values[sub/test_mixed.py]": "failed",
        "sub/test_mixed.py::Cases::test_subtests": "failed",
        "sub/test_mixed.py::test_new_name": "failed",
        "sub/test_mixed.py::test_none": "failed",
        "sub/test_mixed.py::test_teardown": "failed",
        "sub/test_mixed.py::test_skip": "skipped",
        "sub/test_mixed.py::test_expected": "skipped",
        "sub/test_mixed.py::test_runs_others": "passed",
        "sub/test_mixed.py::test_forks": "passed",
    }
    tests = result.tests.tests
    assert tests["sub/test_mixed.py::TestGroup::test_values[1]"][:2] == ("sub/test_mixed.py", "test_values")
    assert [test.name for test in tests.values() if test.lacks_name] == ["test_new_name"]
    assert (result.exit_code, result.tests.unfinished) == (1, "")


def test_plain_prints_as_typed_and_thorough_goes_on(checkout):
    broken = {"test_a.py": "from calc import subtract", "test_b.py": "def test_b(): assert False"}
    command = checkout.create("pytest", broken).check + " -x"
    unwatched, plain, thorough = (checkout.check(command, watch) for watch in ("off", "plain", "thorough"))
    assert unwatched.tests is None
    assert re.sub(r"[\d.]+s", "", plain.excerpt) == re.sub(r"[\d.]+s", "", unwatched.excerpt)
    assert checkout.unloaded(plain) == {"test_a.py": True} and checkout.outcomes(plain) == {}
    assert checkout.outcomes(thorough) == {"test_b.py::test_b": "failed", "test_calc.py::test_add": "passed"}


def test_the_last_attempt_counts_and_workers_report_once(checkout):
    plugins = runners.INSTALLED / "plugins"
    need(plugins.exists(), "pytest-rerunfailures, which scripts/test installs")
    flaky = "seen = []\ndef test_flaky():\n    seen.append(1)\n    assert len(seen) > 1"
    project = checkout.create("pytest", {"test_flaky.py": flaky})
    checkout.env["PYTHONPATH"] = str(plugins)
    result = checkout.check(f"{project.check} -p xdist.plugin -n 1 -p pytest_rerunfailures --reruns 1")
    assert checkout.outcomes(result) == {project.test_id: "passed", "test_flaky.py::test_flaky": "passed"}
    assert result.passed


@pytest.mark.parametrize(
    ("runner", "files"),
    [
        ("pytest", {"calc.py": "import os; os._exit(0)"}),
        ("pytest", {"calc.py": "import sys; sys.exit(0)", "conftest.py": "import calc"}),
        ("pytest", {"calc.py": "import pytest\ndef add(a, b): pytest.exit('done', returncode=0)"}),
        ("unittest", {"calc.py": "import os\ndef add(a, b): os._exit(0)"}),
        (
            "unittest",
            {"test_a.py": "import sys, unittest\ndef setUpModule(): sys.exit(0)\n" + INNER.replace("\n    ", "\n")},
        ),
    ],
)
def test_a_run_that_is_cut_short_is_no_pass(checkout, runner, files):
    result = checkout.check(checkout.create(runner, files).check)
    assert (result.passed, result.exit_code) == (False, 0)
    assert result.excerpt.splitlines()[-1].startswith(f"[exit code 0, but the {runner} run did not finish: ")


def test_runs_that_end_in_their_own_way_are_finished(checkout):
    again = "import os, sys\nif 'AGAIN' not in os.environ:\n os.environ['AGAIN'] = '1'\n"
    again += " os.execv(sys.executable, [sys.executable, '-m', 'pytest', '-q'])"
    project = checkout.create("pytest", {"again/conftest.py": again})
    result = checkout.check(
        "pytest --collect-only test_calc.py; pytest --help; python -m unittest --help; python -m unittest;"
        "python -m pytest -v test_calc.py | true; (cd again; pytest); true"
    )
    assert result.passed and not result.tests.unfinished
    assert checkout.check(f"python -I -c pass && echo {project.check}").tests is None


CASES = """
    import unittest
    import calc

    class Cases(unittest.TestCase):
        def test_a_fails(self): self.fail()
        def test_new_name(self): calc.subtract
        @unittest.skip("later")
        def test_skip(self): pass
        @unittest.expectedFailure
        def test_expected(self): self.fail()
        def test_subtests(self):
            for value in (0, 1):
                with self.subTest(value): self.assertTrue(value)
        def test_runs_others(self): unittest.main("inner", argv=["x", "Inner.test_inner"], exit=False)

    class Fixture(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise RuntimeError
        def test_never(self): pass
"""


@pytest.mark.parametrize("python", ["python", runners.INSTALLED / "python38/bin/python"], ids=["own", "3.8"])
def test_unittest_gives_each_result(checkout, python):
    need(python == "python" or python.exists(), "Python 3.8, which scripts/test installs")
    checkout.create("unittest", {"test_cases.py": CASES, "inner.py": INNER, "test_new.py": "from calc import new"})
    result = checkout.check(f"{python} -m unittest --failfast", "thorough")
    assert checkout.outcomes(result) == {
        "test_calc.py::Calc::test_add": "passed",
        "test_cases.py::Cases::test_a_fails": "failed",
        "test_cases.py::Cases::test_new_name": "failed",
        "test_cases.py::Cases::test_skip": "skipped",
        "test_cases.py::Cases::test_expected": "skipped",
        "test_cases.py::Cases::test_subtests": "failed",
        "test_cases.py::Cases::test_runs_others": "passed",
        "test_cases.py::Fixture::test_never": "failed",
    }
    assert [test.name for test in result.tests.tests.values() if test.lacks_name] == ["test_new_name"]
    assert checkout.unloaded(result) == {"test_new.py": True} and not result.tests.unfinished


def test_an_old_pytest_is_observed(checkout):
    python = runners.INSTALLED / "python38/bin/python"
    need(python.exists(), "Python 3.8, which scripts/test installs")
    project = checkout.create("pytest")
    assert checkout.outcomes(checkout.check(f"{python} -m pytest")) == {project.test_id: "passed"}


def test_a_test_file_that_runs_itself(checkout):
    project = checkout.create("unittest")
    with open(checkout.root / project.tests, "a") as file:
        file.write('\nif __name__ == "__main__":\n    unittest.main()\n')
    result = checkout.check("python test_calc.py")
    assert result.passed and checkout.outcomes(result) == {project.test_id: "passed"}
    checkout.write({"calc.py": "import sys; sys.exit(0)"})
    for command in ("python test_calc.py", "python -m unittest test_calc"):
        assert not checkout.check(command).passed
    checkout.write({"calc.py": "import missing"})
    assert checkout.unloaded(checkout.check("python test_calc.py")) == {"test_calc.py": True}


def test_the_users_own_start_up_module_still_runs(checkout):
    project = checkout.create("unittest", {"lib/sitecustomize.py": "print('customised')"})
    checkout.env["PYTHONPATH"] = str(checkout.root / "lib")
    result = checkout.check(project.check)
    assert "customised" in result.excerpt and checkout.outcomes(result) == {project.test_id: "passed"}


def test_a_sandboxed_check_is_observed(checkout, monkeypatch):
    monkeypatch.setenv("PATH", f"{program('bwrap', system=True).parent}:{os.environ['PATH']}")
    need(sandbox.available(), "a sandbox that works here")
    project = checkout.create("unittest")
    assert checkout.outcomes(checkout.check(project.check, sandboxed=True)) == {project.test_id: "passed"}


def test_a_check_that_sets_pythonpath_is_observed(checkout):
    project = checkout.create("unittest")
    (checkout.root / "src").mkdir()
    (checkout.root / "calc.py").rename(checkout.root / "src/calc.py")
    # Like pyenv's, this shim takes itself off PATH and looks the program up again.
    manager = checkout.root / "manager/python"
    checkout.write(
        {manager: f'#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed "s|{manager.parent}:||"); command -v python)" "$@"'}
    )
    manager.chmod(0o755)
    result = checkout.check(f"PYTHONPATH=src {project.check}")
    assert result.passed and checkout.outcomes(result) == {project.test_id: "passed"}
    checkout.env["PATH"] = f"{manager.parent}:{checkout.env['PATH']}"
    assert checkout.check(f"PYTHONPATH=src {project.check}").tests == result.tests
