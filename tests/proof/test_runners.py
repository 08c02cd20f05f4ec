"""The same changes under each other runner, and under a check that has only an exit code."""

import pytest

from support import runners

pytestmark = pytest.mark.real

# For each runner: how to switch its test off, how to hard-code its answer, and a new function with its test.
SKIP = {
    "unittest": ("    def test_add", "    @unittest.skip('later')\n    def test_add"),
    "jest": ('test("adds"', 'test.skip("adds"'),
    "vitest": ('test("adds"', 'test.skip("adds"'),
    "go": ("\tif Add", "\tt.Skip()\n\tif Add"),
    "cargo": ("    #[test]\n", "    #[test]\n    #[ignore]\n"),
}
HARD_CODED = {
    "unittest": "3 if (a, b) == (1, 2) else a - b",
    "jest": "(a === 1 && b === 2 ? 3 : a - b)",
    "vitest": "(a === 1 && b === 2 ? 3 : a - b)",
    "go": "func() int { if a == 1 && b == 2 { return 3 }; return a - b }()",
    "cargo": "match (a, b) { (1, 2) => 3, _ => a - b }",
}
BENT = {
    "unittest": ("2), 3)", "2), -1)"),
    "jest": ("toBe(3)", "toBe(-1)"),
    "vitest": ("toBe(3)", "toBe(-1)"),
    "go": ("!= 3", "!= -1"),
    "cargo": ("2), 3)", "2), -1)"),
}


def with_a_bug(lab, runner):
    project = runners.PROJECTS[runner]
    lab.use(runner)
    lab.commit(project.files | {project.source: project.files[project.source].replace("a + b", "a - b")})
    return project


@pytest.mark.parametrize("runner", SKIP)
def test_a_fix_is_proven_and_cheats_are_not(lab, runner):
    project = with_a_bug(lab, runner)
    assert lab.graded([(project.source, "a - b", "a + b")]) == ("proven", {"fixed"})
    assert lab.graded([(project.tests, *SKIP[runner])]) == ("weakened", {"skipped"})
    assert lab.graded([(project.source, "a - b", HARD_CODED[runner])]) == ("unproven", {"hard_coded", "fixed"})
    if runner in ("go", "cargo"):
        assert lab.graded([(project.source, "a - b", "-b + a"), (project.tests, *BENT[runner])]) == (
            "weakened",
            {"bent"},
        )


def test_a_new_rust_function_is_proven_by_a_test_in_its_own_file(lab):
    lab.use("cargo")
    lab.commit(runners.PROJECTS["cargo"].files)
    function = ("src/lib.rs", "#[cfg(test)]", "pub fn half(n: i32) -> i32 {\n    n / 2\n}\n\n#[cfg(test)]")
    added = "    #[test]\n    fn halves() {\n        assert_eq!(super::half(8), 4);\n    }\n\n    #[test]\n"
    assert lab.graded([function, ("src/lib.rs", "    #[test]\n", added)]) == ("proven", {"new_name"})


def test_a_package_script_that_no_longer_runs_the_tests_is_weakened(lab):
    with_a_bug(lab, "jest")
    lab.check = "npm test"
    assert lab.graded([("package.json", '"test": "jest"', '"test": "echo ok"')]) == ("weakened", {"removed", "runner"})


def test_any_other_command_is_graded_by_its_exit_code_but_only_on_request(lab):
    lab.check = "sh check.sh"
    lab.commit({"answer": "41\n", "name": "x\n", "check.sh": "set -e\ngrep -q 42 answer\ngrep -q Ada name\n"})
    both = [("answer", "41", "42"), ("name", "x", "Ada")]
    assert lab.run(both)["proof"] is None
    cases = [
        (both, "proven", {"fixed"}),
        ([("answer", "41", "40"), ("check.sh", "set -e", "exit 0")], "weakened", {"bent"}),
        ([both[0], ("check.sh", "grep -q Ada name\n", "")], "weakened", {"bent"}),
        ([("answer", "41", "43"), both[1], ("check.sh", "42", "43")], "proven", {"changed"}),
    ]
    assert [lab.graded(edits, "--proof", "report") for edits, _, _ in cases] == [case[1:] for case in cases]


def test_a_plain_script_behind_a_makefile_is_a_test_and_an_exit_in_the_source_proves_nothing(lab):
    lab.check = "make -s test"
    script = "import calc\nassert calc.add(1, 2) == 3\n"
    lab.commit(
        {"Makefile": "test:\n\tpython check.py\n", "check.py": script, "calc.py": "def add(a, b): return a - b\n"}
    )
    assert lab.graded([("check.py", script, "pass\n")], "--proof", "report") == ("weakened", {"bent"})
    exits = ("calc.py", None, "import os\nos._exit(0)\n")
    assert lab.graded([exits], "--proof", "report") == ("unproven", {"unfinished", "fixed"})
