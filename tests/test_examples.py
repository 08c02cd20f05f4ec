"""The manual's examples are run as they stand, on real Claude Code and Codex with a scripted model."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack

import pytest

from meridian.cli.parse import parse
from meridian.errors import UsageError
from support import REPOSITORY, manual, program
from support.model_server import running
from support.web import TOKEN, serving

EXAMPLES = manual.examples()
# The commands of such a page are run in order, on examples/prices, and must print what the page shows.
WALKTHROUGHS = ("README", "tutorial")
# These are only parsed, if they are ours.
NOT_RUN = {
    r"^(scripts/|\.ci/|\.venv/|pip |uv |git clone|cd |.*benchmarks)": "it installs, tests or measures",
    r"^(temporal|ssh|meridian node)|--on ": "it needs a second machine; tests/cluster has some",
    r"^meridian (web|watch|chat -m)": "it stays open; tests/web and tests/terminal drive it",
    r"^meridian( +(#|claude|codex|--continue|--fork)|$)": "it needs a terminal; tests/primary gives it one",
    r"^meridian spawn attach": "it needs a terminal; tests/primary gives it one",
    r"-m local|local:": "it downloads a model; tests/llm runs a small one",
}
PLAN = next(each.text for each in EXAMPLES if each.page == "missions" and "[[task]]" in each.text)
PASSED = {"evidence": "calc.py:2 adds", "passed": True}
VERDICT = dict.fromkeys(("goal_met", "no_placeholders", "real_tests", "no_unrelated_changes"), PASSED)
FIX = "RUN: sed -i s/-/+/ calc.py\nSAY: Tokens are issued as JWT, with RS256 and an expiry. Clock skew is handled."
ANSWERS = {
    "Write a mission plan.": "SAY: " + json.dumps(tomllib.loads(PLAN)),
    "goal_met": f"SAY: {json.dumps(VERDICT)}",
    "To the even cent": "SAY: Rounded.",
    "Round the bills": 'RUN: meridian ask "Up or to even?"',
    "JWT": "RUN: echo 'tokens = 1' > $MERIDIAN_SPAWN_ID.py",
    "Fix ": FIX,
    "failure": "RUN: echo 'Run pytest first.' >> AGENTS.md",
}
# What must have happened before an example that holds these words.
BEFORE = {
    "meridian evolve": "meridian spawn -p Hello --check false --retries 0 --foreground || true",
    "meridian trust --show": "mkdir -p .meridian; echo 'checks.commands = [\"pytest -q\"]' > .meridian/config.toml",
    "meridian mission edit": "meridian mission run plan.toml; meridian mission wait m1",
    "meridian spawn answer p1": "meridian spawn -p 'Round the bills'",
    "meridian pr open p1": "meridian spawn -p 'Fix it' --worktree --foreground",
    "meridian pr merge p1": "meridian spawn -p 'Fix it' --worktree --foreground; meridian pr open p1",
    "meridian session search": "meridian spawn -p 'Fix it' --foreground",
    "meridian code symbols": "printf 'class Flask:\\n    def make_response(self): pass\\n' > app.py",
    "meridian mars add": """
        git config --global url."file://$HOME/hub/".insteadOf https://github.com/
        git init -q ~/hub/acme/team && (cd ~/hub/acme/team && mkdir agents && echo Help. > agents/helper.md &&
        git add . && git commit -qm Release && git tag v1.2.0)""",
}


def runs(command):
    return not any(re.search(pattern, command) for pattern in NOT_RUN)


SHELL_EXAMPLES = [each for each in EXAMPLES if each.page not in WALKTHROUGHS and any(map(runs, each.commands))]


def add_calculator(meridian):
    meridian.write("calc.py", "def add(a, b):\n    return a - b\n")
    meridian.write("plan.toml", PLAN)
    meridian.script("pytest", "python -B -c 'import calc'")
    meridian.script("make", "pytest")
    meridian.git("add", "-A")
    meridian.git("commit", "-qm", "Add a calculator")


def words_of(command):
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer)[1:]
    return words[: next((place for place, word in enumerate(words) if word in ("|", ">", "&&", "&")), None)]


@pytest.mark.quick
def test_every_command_in_an_example_is_understood():
    commands = [command for each in EXAMPLES for command in each.commands if command.startswith("meridian")]
    assert len(commands) > 50
    assert [each for each in commands if not parse(words_of(each)).operation and "--version" not in each] == []


@pytest.mark.quick
def test_every_command_and_flag_in_running_text_exists():
    wrong = []
    for page, span in manual.quoted():
        try:
            parse([word.split("\\|")[0] for word in words_of(span)])
        except UsageError as error:
            # A sentence may leave out a value, or put a name in its place.
            wrong += [(page, span)] if error.cause.startswith("unknown") else []
    assert wrong == []


def shown_as_pattern(shown):
    """A regular expression for output as a page shows it. A line of three dots stands for any lines."""
    lines = [r"(?:.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in steady(shown).splitlines()]
    return "".join(lines)


def steady(output):
    """The output without what differs from run to run: times, costs, commits, versions and the project's path."""
    varying = r"\([\w:-]+, [\d.]+[sm], [^)]+\)|\b[0-9a-f]{10}\b|\d{4}-[\d:T-]+Z|\d+\.\d+\.\d+|/\S+(?=/\.meridian)"
    return re.sub(varying, "~", output)


@pytest.mark.real
@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_a_walkthrough_prints_what_it_shows(meridian, tmp_path, page):
    shutil.copytree(REPOSITORY / "examples/prices", meridian.root, dirs_exist_ok=True)
    meridian.git("add", "*.py")
    meridian.git("commit", "-qm", "Add prices")
    steps = [step for each in EXAMPLES if each.page == page for step in each.steps]
    # The README's run is that of a local model, which is too large to fetch here. The worker runs on the scripted one.
    is_local = any("-m local" in command for command, _ in steps)
    steps = [(command.replace("-m local", "-m api:m"), shown.replace('"local"', '"api:m"')) for command, shown in steps]
    steps = [step for step in steps if runs(step[0])]
    script = "\nprintf '\\0'\n".join(command for command, _ in steps)
    report = "Changed prices.py. Passed: `python3 -m unittest`." if is_local else "total() now subtracts the discount."
    fix = f"RUN: sed -i 's/+ discount/- discount/' prices.py\nSAY: {report}"
    with running(tmp_path, {"Fix the bug": fix}) as server:
        meridian.use("worker" if is_local else "claude", server)
        shell = ["bash", "-ec", script]
        done = subprocess.run(shell, cwd=meridian.root, env=meridian.env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for (command, shown), printed in zip(steps, done.stdout.split("\0"), strict=True):
        assert re.fullmatch(shown_as_pattern(shown), steady(printed)), f"$ {command}\n{printed}"
    assert "sum(prices) - discount" in meridian.git("show", "main:prices.py")


@pytest.mark.real
@pytest.mark.parametrize("example", SHELL_EXAMPLES, ids=str)
def test_a_shell_example_succeeds(meridian, tmp_path, request, example):
    add_calculator(meridian)
    if example.page == "pull-requests":
        forge = request.getfixturevalue("github")
        forge.attach(meridian)
        forge.label(forge.open_issue("Fix add()", "It subtracts."), "meridian")
    before = [script for words, script in BEFORE.items() if words in example.text]
    commands = list(filter(runs, example.commands))
    if len(commands) < len(example.commands):
        commands = [each for each in commands if not re.search(r" p\d+", each)]
    if " blocked (" in example.text:  # `wait` then exits with 1.
        commands = [f"{each} || test $? = 1" if "spawn wait" in each else each for each in commands]
    # What an example leaves running must succeed too.
    script = "\n".join([*before, *commands, "meridian spawn wait"])
    with running(tmp_path, ANSWERS) as server, ExitStack() as stack:
        models = {harness: meridian.use(harness, server) for harness in ("claude", "codex", "worker")}
        default = models["worker" if "meridian chat" in script else "claude"]
        meridian.env |= {"SHELL": "/bin/bash", "MERIDIAN_DEFAULT_MODEL": default, "HF_HUB_OFFLINE": "1"}
        env = meridian.env.copy()
        if "/api/" in script:
            script = script.replace("http://127.0.0.1:7676", stack.enter_context(serving(meridian)).url)
            env["MERIDIAN_WEB_TOKEN"] = TOKEN
        shell = ["bash", "-exc", script]
        done = subprocess.run(shell, cwd=meridian.root, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0 and '"error": {' not in done.stdout, done.stdout + done.stderr


@pytest.mark.real
@pytest.mark.parametrize("example", [each for each in EXAMPLES if each.page == "python"], ids=str)
def test_a_python_example_prints_what_its_comments_say(meridian, tmp_path, example):
    add_calculator(meridian)
    with running(tmp_path, ANSWERS) as server:
        meridian.env["MERIDIAN_DEFAULT_MODEL"] = meridian.use("claude", server)
        program = [sys.executable, "-c", example.text]
        done = subprocess.run(program, cwd=meridian.root, env=meridian.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    promised = re.findall(r"print\(.*\)  # (.*)", example.text)
    assert promised and [line for line in done.stdout.splitlines() if line in promised] == promised, done.stdout


@pytest.mark.parametrize("example", [each for each in EXAMPLES if each.language == "toml"], ids=str)
def test_a_toml_example_is_accepted(meridian, model_server, example):
    keys = tomllib.loads(example.text).keys()
    if example.page == "mcp":
        meridian.use("codex", model_server)
        meridian.write("../home/.codex/config.toml", example.text)
        assert "serve" in subprocess.check_output([program("codex"), "mcp", "list"], env=meridian.env, text=True)
        return
    if "task" in keys:
        meridian.use("codex", model_server)
        name, command = "plan.toml", "mission run plan.toml --plan-only"
    elif "dependencies" in keys:
        name, command = "mars.toml", "mars list"
    elif keys & {"models", "prices", "harness_patterns"}:
        name, command = ".meridian/models.toml", "models config show"
    else:
        name, command = "../home/.meridian/config.toml", "config show"
    meridian.write(name, example.text)
    result = meridian(*command.split())
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.quick
def test_the_json_examples_are_json():
    assert all(json.loads(each.text) for each in EXAMPLES if each.language == "json")
