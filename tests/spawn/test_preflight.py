"""A check that cannot start fails its spawn before any agent is paid, and the agent is told its checks."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meridian.verify import preflight, shell


@pytest.fixture
def agent(meridian):
    """A harness that counts its runs, and then runs its whole prompt as a script."""
    return meridian.harness("agent", 'echo ran >> "$HOME/runs"; tee "$HOME/prompt" | sh -e')


def runs(meridian):
    path = meridian.home / "runs"
    return len(path.read_text().split()) if path.exists() else 0


MISSING = {
    "absent -q": "absent",
    "A=1 B='x y' absent": "absent",
    "env A=1 absent": "absent",
    "'absent' tests/*.py": "absent",
    "cd sub && absent": "absent",
    "cd sub && out/tool": "out/tool",
    "(cd sub && ./here) && absent": "absent",
    "{ echo start; absent; } > log 2>&1": "absent",
    "set -e\nexport A=1\nabsent  # a comment": "absent",
    "absent | tail -5": "absent",
    "echo text | absent": "absent",
    "git --version && absent": "absent",
    "absent || gone": "absent",
    "absent $(git ls-files)": "absent",
    "absent <<EOF\ntext\nEOF": "absent",
    "absent \\\n  --flag": "absent",
    "absent  # sandboxed": "absent",
    ".venv/bin/pytest": ".venv/bin/pytest",
    "node_modules/.bin/vitest": "node_modules/.bin/vitest",
    "./out/tool": "./out/tool",
    "/no/such/tool": "/no/such/tool",
    "../outside": "../outside",
    "source .venv/bin/activate && pytest": ".venv/bin/activate",
    ". env/bin/activate && absent": "absent",
}
MAY_RUN = [
    "true",
    "test -e answer && [ -d sub ]",
    "A=1 git status",
    "./new-script.sh",
    "cd sub && ./here",
    "cd sub && scripts/new",
    "cd later && absent",
    "source env/bin/activate && only-in-env",
    ". ./new.sh && absent",
    "absent || true",
    "absent $(true) || true",
    "command -v absent && absent || echo skipped",
    "! absent",
    "if command -v absent; then absent; fi",
    "for each in a b; do absent; done",
    "f() { true; }; f",
    "PATH=./tools:$PATH absent",
    "export PATH=./tools:$PATH; absent",
    "$TOOL --check",
    "$(which absent)",
    "echo '&&' absent \"| absent\" # ; absent",
    "cat <<EOF\nabsent\nEOF",
    "git --version && out/tool",
    "python -m pip install absent && absent",
    "echo 'unclosed",
    "wanted-tool --version",
]


@pytest.fixture
def missing(meridian):
    meridian.write(".gitignore", "out/\n")
    meridian.write("sub/here", "")
    meridian.write("env/bin/activate", "")
    meridian.write("env/bin/only-in-env", "").chmod(0o755)

    def find(*commands):
        found = preflight.first_missing(
            commands, meridian.root, meridian.env, task="Install Wanted-Tool.", checkout=meridian.root
        )
        return found and found.program

    return find


def test_a_program_is_missing_only_if_that_is_certain(missing):
    assert {check: missing(check) for check in MISSING} == MISSING
    assert {check: missing(check) for check in MAY_RUN} == dict.fromkeys(MAY_RUN)


def test_each_check_is_looked_at_unless_an_earlier_one_may_install_its_program(missing):
    assert missing("git status", "out/tool") == "out/tool"
    assert missing("python -m venv .venv", ".venv/bin/pip check") is None


def test_nothing_of_a_check_is_run(meridian, missing):
    missing("touch a; echo > b", "$(touch c)", "`touch d`", "A=$(touch e) true", "'x;touch f'")
    assert [name for name in "abcdef" if (meridian.root / name).exists()] == []


@given(st.text("ab $(){}'\"`\\\n;&|<>#=\r"))
def test_any_line_can_be_split(line):
    assert line.endswith(shell.split(line).unread)


def test_it_fails_before_any_agent_and_can_be_continued_without_preflight(meridian, agent):
    failed = meridian.run("-m", agent, "--fallback", agent, "-p", "touch done", "--check", "absent -q | cat")
    assert (failed["status"], failed["failure_reason"], failed["exit_code"]) == ("failed", "setup", 2)
    assert "`absent`" in failed["failure_detail"]
    assert "--no-preflight" in failed["failure_detail"]
    assert runs(meridian) == 0
    assert meridian.run("--continue", "p1", "--no-preflight")["changed_files"] == ["done"]
    meridian.run("--continue", "p2", "-p", "true")
    assert runs(meridian) == 2


def test_a_program_in_a_virtualenv_that_the_check_activates_is_found(meridian, agent):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", meridian.root / ".venv"], check=True)
    meridian.write(".venv/bin/lint", "#!/bin/sh\n").chmod(0o755)
    shown = meridian.run("-m", agent, "-p", "true", "--check", "source .venv/bin/activate && lint")
    assert shown["status"] == "succeeded", shown


def test_a_task_that_names_the_program_counts_for_its_continuations(meridian, model):
    assert meridian.run("-p", "What is absent for?", "--check", "absent | cat")["status"] == "succeeded"
    assert meridian.run("--continue", "p1", "-p", "Why?")["status"] == "succeeded"


def test_it_looks_in_the_worktree_once_that_is_set_up(meridian, agent):
    # Like a virtualenv, the folder has git ignore it by a file of its own.
    meridian.write("tools/.gitignore", "*\n")
    meridian.write("tools/lint", "#!/bin/sh\n").chmod(0o755)
    flags = ("-m", agent, "-p", "touch a", "--worktree", "--check", "tools/lint")
    failed = meridian.run(*flags)
    assert failed["failure_reason"] == "setup"
    assert "[worktree]" in failed["failure_detail"]
    meridian.configure(f'[worktree]\nsetup = ["cp -r {meridian.root}/tools ."]')
    assert meridian.run(*flags)["status"] == "succeeded"


@pytest.mark.parametrize("line", ["preflight: false", "no-preflight: true"])
def test_a_profile_can_turn_it_off_also_for_a_race(meridian, agent, line):
    meridian.write(".agents/agents/bold.md", f"---\n{line}\n---\n")
    flags = ("-m", agent, "--race", agent, "-p", "true", "--check", "absent | cat")
    assert meridian.run(*flags, "-a", "bold")["status"] == "succeeded"
    assert meridian("agents", "show", "bold", "--json").json()["warnings"] == []


def test_a_race_reports_it_and_hands_the_flag_to_its_entrants(meridian, agent):
    flags = ("-m", agent, "--race", agent, "-p", "true", "--check", "absent | cat")
    assert (meridian.run(*flags)["failure_reason"], runs(meridian)) == ("setup", 0)
    assert meridian.run(*flags, "--no-preflight")["status"] == "succeeded"


def test_a_wrong_value_in_a_profile_is_refused_with_its_line(meridian, agent):
    meridian.write(".agents/agents/bold.md", "---\npreflight: sometimes\n---\n")
    assert "bold.md:2: preflight must be true or false" in meridian("spawn", "-a", "bold", "-p", "x").stderr


def test_a_text_harness_is_told_its_checks_and_can_still_run_its_prompt(meridian, agent):
    check = "test -e a\necho run >> $HOME/checked; : made-up-secret-value"
    shown = meridian.run("-m", agent, "-p", "touch a", "--check", check, env={"MY_TOKEN": "made-up-secret-value"})
    assert shown["status"] == "succeeded"
    assert (meridian.home / "checked").read_text() == "run\n"
    checks, asking, task = (meridian.home / "prompt").read_text().split("\n\n")
    assert checks == "# Checks that must pass when you finish:\n#   test -e a\n#   echo run >> $HOME/checked; : ***"
    assert asking.startswith("# ") and "meridian ask" in asking and task == "touch a"


@pytest.mark.real
@pytest.mark.parametrize("harness", ["claude", "codex", "worker"])
def test_a_model_is_told_its_checks_and_then_its_new_ones(meridian, model_server, harness):
    meridian.run("-m", meridian.use(harness, model_server), "-p", "SAY: done", "--check", ": first-check")
    assert "first-check" in str(model_server.requests())
    meridian.run("--continue", "p1", "-p", "SAY: done", "--check", ": second-check")
    assert "second-check" in str(model_server.requests())
