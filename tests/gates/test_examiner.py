"""`--examiner`, with the real pytest. Only what the two agents write is scripted."""

import pytest

from meridian.verify.others import errors, suites
from support import eventually

TASK = ("-p", "Add mean(values) to calc. The mean of no values is 0.")
RIGHT = "def mean(values): return sum(values) / len(values) if values else 0"
WRONG = "def mean(values): return sum(values) / len(values)"
EXAM = """
    until [ -e ~/author-has-begun ]; do sleep 0.05; done
    cp calc.py ~/examined; echo 'def mean(values): return 0' >> calc.py
    cat > test_exam.py <<END
    import calc
    def test_SECRET_usual(): assert calc.mean([1, 3]) == 2
    def test_SECRET_empty(): assert calc.mean([]) == 0
    def test_passes_before(): assert calc.add(1, 1) == 2
    def test_guesses_a_name(): assert calc.average([1]) == 1
    def test_forgets_an_import(): assert calc.mean([1]) == pytest.approx(1)
    def test_lacks_a_fixture(nothing): pass
    END
    echo 'def test_broken(:' > test_broken.py
    echo I wrote test_SECRET_empty.
"""


def test_only_sound_tests_judge_and_the_author_never_sees_them(meridian, calculator, leaks):
    author = f"""
        cat >> ~/seen; sed -i /mean/d calc.py
        if [ -e ~/may-pass ]; then echo '{RIGHT}'; else echo '{WRONG}'; fi >> calc.py
        touch ~/author-has-begun; echo Done
    """
    models = ("-m", meridian.harness("author", author))
    examiner = meridian.harness("examiner", EXAM)
    shown = meridian.run(*models, "--examiner", examiner, "--worktree", *calculator, "--retries", "0", *TASK)
    assert shown["failure_reason"] == "checks"
    counts = {"passed": 1, "failed": 1, "set_aside": 5}
    assert shown["examiner"] == {"spawn_id": "p2", "model": examiner, **counts, "problem": None}
    assert "mean" not in (meridian.home / "examined").read_text()
    assert "test_SECRET_empty failed: ZeroDivisionError" in meridian("spawn", "checks", "p1", "--hidden").stdout
    assert "SECRET" not in "".join(meridian("spawn", word, "p2").stdout for word in ("show", "log", "diff"))

    (meridian.home / "may-pass").touch()
    again = meridian.spawn("--continue", "p1", "-p", "Go on")
    assert f"Examiner: p2 ({examiner}): 2 passed, 5 set aside" in meridian("spawn", "wait", again).stdout
    assert (meridian.show(again)["status"], meridian.show(again)["changed_files"]) == ("succeeded", ["calc.py"])
    assert leaks("SECRET") == []


@pytest.mark.parametrize(
    ("examiner", "problem"),
    [
        ("exit 3", "it ended without tests (harness_error)"),
        ("echo Nothing", "it wrote no test"),
        ("echo 'if then' > tests/b.sh; echo Done", "all its tests were set aside"),
        ("echo 'grep -qx 42 answer' > tests/b.sh; echo Done", None),
    ],
)
def test_an_examiner_without_a_sound_test_fails_no_work(meridian, examiner, problem):
    meridian.write("tests/a.sh", "true\n")
    models = ("-m", meridian.harness("author", "echo 41 | tee answer"), "--examiner", meridian.harness("e", examiner))
    check = "for each in tests/*.sh; do sh $each || exit; done"
    shown = meridian.run(*models, "--check", check, "--retries", "0", "-p", "Answer 42")
    assert (shown["examiner"]["problem"], shown["status"]) == (problem, "succeeded" if problem else "failed")
    assert bool(shown["warnings"]) == bool(problem)


def test_its_cost_counts_for_the_budget(meridian):
    result = '{"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": %s}\\n'
    meridian.script("claude", f"case $* in *opus*) cost=2;; *) cost=0.5;; esac; printf '{result}' $cost")
    shown = meridian.run("-m", "haiku", "--examiner", "opus", "--check", "true", "--max-cost", "1", "-p", "Answer")
    assert (shown["failure_reason"], meridian.show("p2")["parent_id"]) == ("budget", "p1")


def test_it_is_stopped_when_the_author_fails(meridian):
    models = ("-m", meridian.harness("author", "exit 3"), "--examiner", meridian.harness("slow", "sleep 300"))
    meridian.run(*models, "--check", "true", "-p", "Answer")
    eventually(lambda: meridian.show("p2")["status"] == "cancelled")


def test_it_needs_a_check(meridian):
    model = meridian.harness("any", "true")
    assert "needs a check that runs the tests" in meridian("spawn", "-m", model, "--examiner", model, "-p", "x").stderr


@pytest.mark.quick
@pytest.mark.parametrize(
    ("error", "missing"),
    [
        ("ImportError: cannot import name 'mean' from 'pkg.calc' (/x/calc.py)", ("mean", "calc")),
        ("AttributeError: 'Cart' object has no attribute 'total'", ("total", "")),
        ("AttributeError: 'NoneType' object has no attribute 'total'", None),
        ("TypeError: (0 , _calc.mean) is not a function", ("mean", "")),
        ("./calc_test.go:6:5: undefined: calc.Mean", ("Mean", "")),
        ("error[E0425]: cannot find function `mean` in this scope", ("mean", "")),
        ("tests/b.sh: 1: ./mean: not found", ("mean", "")),
        ("calc_test.go:9: user: not found", None),
        ("AssertionError: assert 'x: not found' == ''", None),
    ],
)
def test_the_missing_name_is_read_from_each_runners_error(error, missing):
    assert errors.missing_name(error) == missing


@pytest.mark.quick
@pytest.mark.parametrize(
    ("trace", "came_through"),
    [
        ("at Module.mean (/project/src/calc.js:2:40)", True),
        ('File "/project/calc.py", line 3, in mean', True),
        ("at calc.py:3", True),
        ("at /project/test_calc.py:3", False),
        ("at /project/.venv/lib/python3.11/site-packages/other/calc.py:3", False),
        ("cannot import name 'mean' from 'calc' (/project/calc.py)", False),
    ],
)
def test_an_error_from_the_projects_code_is_told_by_its_trace(trace, came_through):
    assert errors.came_through(trace, ["calc.py", "src/calc.js"]) == came_through


@pytest.mark.quick
def test_a_linter_does_not_judge_another_agents_tests(tmp_path):
    assert suites.commands(["ruff check", "npm run build", "pytest"], tmp_path) == ["npm run build", "pytest"]
    assert suites.commands(["make lint", "sh tests/format.sh"], tmp_path) == ["sh tests/format.sh"]
