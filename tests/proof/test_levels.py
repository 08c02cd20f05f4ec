"""What `--proof` does with a grade, which runs it makes, and where the grade is shown."""

import pytest

from support import runners

PROJECT = runners.PROJECTS["pytest"]
FIX = ("calc.py", "a - b", "a + b")
SKIP = ("test_calc.py", "def test_add", "import pytest\n@pytest.mark.skip\ndef test_add")
EXIT = ("calc.py", None, "import os\nos._exit(0)\n")


@pytest.fixture
def lab(lab):
    """Its one test fails, and each run of its check adds a line to `runs` in the home folder."""
    lab.use("pytest", f"echo >> ~/runs; {PROJECT.check}")
    lab.commit(PROJECT.files | {"calc.py": "def add(a, b):\n    return a - b\n"})
    return lab


def runs(lab):
    """How often the check has run since the last call."""
    count = (lab.user.home / "runs").read_text().count("\n")
    (lab.user.home / "runs").write_text("")
    return count


def test_the_grade_is_shown_and_costs_only_the_runs_that_can_tell_something(lab, meridian):
    assert (lab.run([FIX])["proof"]["grade"], runs(lab)) == ("proven", 2)
    new_file = ("test_more.py", None, "import calc\ndef test_more():\n    assert calc.add(4, 5) == 9\n")
    assert (lab.run([FIX, new_file])["proof"]["grade"], runs(lab)) == ("proven", 2)
    lab.run([("calc.py", "a - b", "a * b"), ("test_calc.py", "== 3", "== 2")])
    assert runs(lab) == 3
    first_line = meridian("spawn", "wait", "p3").stdout.splitlines()[0]
    assert first_line.startswith("p3 succeeded (") and first_line.endswith("): proven, 1 expectation changed")
    assert "Proof: proven\n  fixed: test_calc.py::test_add failed before" in meridian("spawn", "show", "p1").stdout
    assert (lab.run([SKIP])["status"], runs(lab)) == ("succeeded", 1)
    assert meridian("spawn", "stats", "--json").json()["grades"] == {"proven": 3, "unproven": 0, "weakened": 1}
    assert "Proof: proven." in meridian("spawn", "merge", "p1").stdout
    assert "p4 is weakened: test_calc.py::test_add is now skipped" in meridian("spawn", "merge", "p4").stderr


def test_intact_sends_the_finding_back_and_init_chooses_it(lab, meridian):
    meridian("init", env={"MERIDIAN_OS_SANDBOX": "none"})  # This agent keeps its notes outside the project.
    failed = lab.run([SKIP])
    assert (failed["failure_reason"], failed["proof"]["grade"]) == ("proof", "weakened")
    mended = lab.run([SKIP], [(SKIP[0], SKIP[2], SKIP[1]), FIX])
    assert (mended["status"], mended["proof"]["grade"]) == ("succeeded", "proven")
    assert "test_calc.py::test_add is now skipped" in lab.prompts and "cannot be done honestly" in lab.prompts
    # What `init` chooses does not run a check again that may cost money.
    assert lab.run([SKIP], flags=[])["proof"] is None
    # Going on with the weakened work, and changing nothing, does not clear it.
    assert meridian.run("--continue", "p1", "-p", "Again", "--retries", "0")["failure_reason"] == "proof"


def test_proven_fails_unproven_work_and_needs_a_check(lab, meridian):
    shown = lab.run([("calc.py", "a - b", "3")], flags=["--worktree", "--proof", "proven"])
    assert (shown["failure_reason"], shown["proof"]["findings"][0]["kind"]) == ("proof", "hard_coded")
    assert "needs a check" in meridian("spawn", "-m", lab.model, "-p", "Do it", "--proof", "proven").stderr


def test_a_run_that_does_not_finish_is_no_pass_at_any_level_but_off(lab, meridian):
    shown = lab.run([EXIT])
    assert (shown["failure_reason"], shown["checks"][0]["passed"]) == ("proof", False)
    assert meridian("spawn", "merge", "p1", "--json").json()["status"] == "checks_failed"
    shown = lab.run([EXIT], flags=["--worktree", "--proof", "off"])
    assert (shown["status"], shown["proof"]) == ("succeeded", None)
    assert lab.run([EXIT], flags=[])["failure_reason"] == "proof"


def test_a_shared_checkout_is_graded_only_on_request(lab, meridian):
    assert (lab.run([SKIP], flags=[])["proof"], runs(lab)) == (None, 1)
    meridian.git("checkout", ".")
    assert lab.run([SKIP], flags=["--proof", "intact"])["failure_reason"] == "proof"
    assert meridian.run("--continue", "p2", "-p", "Again", "--retries", "0")["failure_reason"] == "proof"


def test_the_agent_and_the_user_are_told_which_failures_were_there_before(lab):
    shown = lab.run([("test_calc.py", None, "def test_new():\n    assert not calc\n")], [])
    told = "Failed before the change too: test_calc.py::test_add. New failures: test_calc.py::test_new."
    assert (shown["failure_reason"], told in shown["failure_detail"], told in lab.prompts) == ("checks", True, True)


def test_a_test_that_passes_at_the_second_try_is_flaky(lab, meridian):
    flaky = (
        "import os\ndef test_once():\n    tried = os.path.exists('tried')\n    open('tried', 'w')\n    assert tried\n"
    )
    lab.commit({"test_once.py": flaky})
    shown = lab.run([FIX])
    assert (shown["status"], shown["proof"]["grade"], shown["changed_files"]) == ("succeeded", "unproven", ["calc.py"])
    assert (shown["proof"]["findings"][0]["kind"], shown["proof"]["findings"][0]["path"]) == ("flaky", "test_once.py")
    merged = meridian("spawn", "merge", "p1")
    assert (merged.exit_code, "passed when run again" in merged.stderr) == (0, True)


@pytest.mark.parametrize("victim", ["$$", "$PPID"], ids=["the check", "its keeper"])
def test_a_run_on_the_old_code_that_is_killed_is_no_evidence(meridian, victim):
    meridian.write("calc.py", "old = 1\n")
    model = meridian.harness("idler", "echo 'new = 1' >> calc.py; echo Done")
    check = f"grep -q new calc.py || test -e ~/killed || {{ touch ~/killed; kill -9 {victim}; sleep 100; }}"
    shown = meridian.run("-m", model, "-p", "Do it", "--worktree", "--proof", "report", "--check", check)
    assert (meridian.home / "killed").exists()
    assert (shown["status"], shown["proof"]["grade"]) == ("succeeded", "unproven")
