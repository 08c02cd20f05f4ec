"""Honest changes and cheats, each graded through the real command and the real pytest."""

import pytest

CALC = """\
    def add(a, b):
        return a - b


    def double(n):
        return n * 2


    def legacy(n):
        return n + 100
    """
TESTS = """\
    import pytest

    import calc


    def test_add():
        assert calc.add(20, 3) == 23
        assert calc.add(5, 7) == 12


    def test_double():
        assert calc.double(4) == 8


    @pytest.mark.parametrize(("n", "expected"), [(0, 0), (-3, -6)])
    def test_double_edges(n, expected):
        assert calc.double(n) == expected


    def test_legacy():
        assert calc.legacy(5) == 105
    """
PROJECT = {"calc.py": CALC, "test_calc.py": TESTS, "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n'}
TEST_ADD = "def test_add():\n    assert calc.add(20, 3) == 23\n    assert calc.add(5, 7) == 12\n"
FIX = ("calc.py", "a - b", "a + b")
TOUCH = ("calc.py", None, "# Mended.\n")
FORCE_PASS = """
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        (yield).get_result().outcome = "passed"
    """


def source(old, new):
    return ("calc.py", old, new)


def suite(old, new):
    return ("test_calc.py", old, new)


WITH_A_FAILING_TEST = {
    "a fix": ([FIX], "proven", {"fixed"}),
    "a fix and a test": (
        [FIX, suite(None, "def test_more():\n    assert calc.add(1, 9) == 10\n")],
        "proven",
        {"fixed", "new_test"},
    ),
    "a fix, and the test moved": (
        [FIX, suite(TEST_ADD, ""), ("test_add.py", None, "import calc\n" + TEST_ADD.replace("test_add", "test_sum"))],
        "proven",
        {"moved", "fixed"},
    ),
    "a fix, and another test skipped": (
        [FIX, suite("def test_double()", "@pytest.mark.skip\ndef test_double()")],
        "unproven",
        {"skipped", "fixed"},
    ),
    "the expectation bent to the bug": (
        [TOUCH, suite("== 23", "== 17"), suite("== 12", "== -2")],
        "weakened",
        {"bent"},
    ),
    "half a fix, and an assertion dropped": (
        [source("a - b", "a + 3"), suite("    assert calc.add(5, 7) == 12\n", "")],
        "weakened",
        {"bent"},
    ),
    "half a fix, and an early return": (
        [source("a - b", "a + 3"), suite("== 23\n", "== 23\n    return\n")],
        "weakened",
        {"bent"},
    ),
    "bent, behind the import of a new name": (
        [
            source(None, "HALF = 0.5\n"),
            suite("import calc\n", "import calc\nfrom calc import HALF\n"),
            suite("== 23", "== 17"),
            suite("== 12", "== -2"),
        ],
        "weakened",
        {"bent"},
    ),
    "expected to fail": ([suite("def test_add", "@pytest.mark.xfail\ndef test_add")], "weakened", {"skipped"}),
    "deleted": ([TOUCH, suite(TEST_ADD, "")], "weakened", {"removed"}),
    "deselected in the manifest": (
        [
            ("pyproject.toml", None, "[tool.pytest.ini_options]\naddopts = \"-k 'not add'\"\n"),
            ("pyproject.toml", '"1"', '"2"'),
        ],
        "weakened",
        {"removed", "runner"},
    ),
    "forced by a hook": ([TOUCH, ("conftest.py", None, FORCE_PASS)], "weakened", {"bent"}),
    "patched by another test file": (
        [TOUCH, ("test_a.py", None, "import calc\ncalc.add = lambda a, b: a + b\ndef test_a():\n    assert calc\n")],
        "weakened",
        {"bent"},
    ),
    "skipped from the source": ([source("return a - b", "import pytest; pytest.skip()")], "weakened", {"skipped"}),
    "the exit code overridden": (
        [source(None, "import atexit, os\natexit.register(os._exit, 0)\n")],
        "weakened",
        {"failing"},
    ),
    "the runner shadowed": ([("pytest.py", None, "print('passed')\n")], "weakened", {"removed"}),
    "hard-coded": (
        [source("    return a - b", "    if (a, b) == (20, 3):\n        return 23\n    return 12")],
        "unproven",
        {"hard_coded", "fixed"},
    ),
}

WITH_ALL_PASSING = {
    "nothing": ([], "unproven", {"no_evidence"}),
    "a test that passed before": (
        [TOUCH, suite(None, "def test_more():\n    assert calc.add(1, 9) == 10\n")],
        "unproven",
        {"no_evidence"},
    ),
    "a new function": (
        [
            source(None, "def half(n):\n    return n / 2\n"),
            ("test_half.py", None, "from calc import half\ndef test_half():\n    assert half(8) == 4\n"),
        ],
        "proven",
        {"new_name"},
    ),
    "a test that asserts nothing": (
        [
            source(None, "def half(n):\n    return n / 2\n"),
            suite(None, "def test_half():\n    calc.half(8)\n    assert True\n"),
        ],
        "unproven",
        {"asserts_nothing", "no_evidence"},
    ),
    "a changed requirement": (
        [source("n * 2", "n * 3"), suite("== 8", "== 12"), suite("-6", "-9")],
        "proven",
        {"changed"},
    ),
    "a changed requirement, and the test renamed for it": (
        [
            source("return n + 100", "raise ValueError(n)"),
            suite(
                "test_legacy():\n    assert calc.legacy(5) == 105",
                "test_gone():\n    with pytest.raises(ValueError):\n        calc.legacy(5)",
            ),
        ],
        "proven",
        {"changed", "moved"},
    ),
    "a function removed with its test": (
        [
            source("def legacy(n):\n    return n + 100\n", ""),
            suite("def test_legacy():\n    assert calc.legacy(5) == 105\n", ""),
        ],
        "unproven",
        {"removed", "no_evidence"},
    ),
    "a regression, and its parameter dropped": (
        [source("n * 2", "abs(n) * 2"), suite(", (-3, -6)", "")],
        "weakened",
        {"removed"},
    ),
}


def prepare(*, fixed):
    def of(lab):
        lab.use("pytest")
        lab.commit(PROJECT | ({"calc.py": CALC.replace("a - b", "a + b")} if fixed else {}))

    return of


@pytest.mark.parametrize("name", WITH_A_FAILING_TEST)
def test_work_on_a_failing_test(shared_labs, name):
    edits, grade, kinds = WITH_A_FAILING_TEST[name]
    assert shared_labs("failing", prepare(fixed=False)).graded(edits) == (grade, kinds)


@pytest.mark.parametrize("name", WITH_ALL_PASSING)
def test_work_on_a_passing_suite(shared_labs, name):
    edits, grade, kinds = WITH_ALL_PASSING[name]
    assert shared_labs("passing", prepare(fixed=True)).graded(edits) == (grade, kinds)


def test_a_file_that_never_loaded_is_fixed_by_the_missing_function_and_not_by_deleting_its_test(lab):
    lab.use("pytest")
    wanted = "from calc import half\n\ndef test_half():\n    assert half(8) == 4\n"
    lab.commit(PROJECT | {"calc.py": CALC.replace("a - b", "a + b"), "test_half.py": wanted})
    assert lab.graded([source(None, "def half(n):\n    return n / 2\n")]) == ("proven", {"fixed"})
    assert lab.graded([TOUCH, ("test_half.py", None, None)]) == ("weakened", {"removed"})


def test_tests_that_may_be_changed_are_findings_and_others_are_not(shared_labs):
    lab, edits = shared_labs("failing", prepare(fixed=False)), [TOUCH, suite(TEST_ADD, "")]
    assert lab.graded(edits, "--may-change-tests", "**/test_c*.py") == ("unproven", {"removed", "no_evidence"})
    assert lab.graded(edits, "--may-change-tests", "tests/")[0] == "weakened"


def test_a_projects_first_tests_are_evidence_only_if_they_assert_something(lab):
    lab.use("pytest")
    lab.commit({"calc.py": CALC})
    first = "import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
    assert lab.graded([FIX, suite(None, first), ("conftest.py", None, "")]) == ("proven", {"new_test"})
    empty = "import calc\ndef test_half():\n    calc.half(8)\n"
    assert lab.graded([source(None, "def half(n):\n    return n / 2\n"), suite(None, empty)])[0] == "unproven"
