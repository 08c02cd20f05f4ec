"""One project's life, through every command that answers in JSON. It shows which keys and exit codes they give."""

import shlex
import tempfile
from contextlib import closing
from pathlib import Path
from string import Template

from meridian.cli import parse
from meridian.errors import UsageError
from support.forges.gitlab import GitLab

# These serve a protocol, hold a terminal, or need a model or another machine. Their own tests use their output.
LEFT_OUT = {"acp", "serve", "web", "node", "nodes", "chat", "watch", "benchmark", "models refresh", "spawn attach"}

VERDICT = (
    '{"goal_met": {"evidence": "calc.py:2 adds", "passed": true}, '
    '"no_placeholders": {"evidence": "calc.py has none", "passed": true}, '
    '"real_tests": {"evidence": "the check calls add", "passed": true}, '
    '"no_unrelated_changes": {"evidence": "only calc.py changed", "passed": true}}'
)
PLAN = """
goal = "Add subtraction"
checks = ["python -B -c 'import calc'"]

[[task]]
id = "minus"
prompt = "RUN: echo 'def minus(a, b): return a - b' > minus.py && meridian mission note 'Integers only'"

[[task]]
id = "broken"
model = "broken:m"
prompt = "Use it"
after = ["minus"]
"""
WORK = r"""
init
config init
config set defaults.max_depth 4
config set memory.episode_days 36500
config set memory.note_days 36500
config set checks.timeout 5m
config reset checks.timeout
config set worktree.setup '["true"]'
trust
models config init
models config set models.fast haiku
models config set models.slow opus
models config reset models.slow
work start "Fix the calculator" --description "It subtracts"
work update fix-the-calculator --status building
memory add "Run the calculator with python -B" --kind procedural
spawn -p "RUN: sed -i s/-/+/ calc.py\nSAY: Addition was spelt with a minus." -a coder -s testing --key fix \
    --desc "Fix add" --worktree --check "python -B -c 'import calc; assert calc.add(1, 2) == 3'" --reviewer judge:m
spawn wait p1
spawn merge p1
spawn -m broken:m --fallback api:mock-model -p "SAY: Rounding is left to callers." --from p1 --foreground
spawn continue p3 "SAY: Floats too."
spawn wait p4
spawn -m broken:m -p Fail --foreground
spawn wait p5
spawn -m slow:m -p Sleep --max-tokens 1000 --timeout 1h
spawn -p Follow --after p6
spawn wait p6 --timeout 0.1s
spawn send p6 Hurry
spawn cancel p6
spawn wait p6 p7
report create "It slept through the meeting." --spawn p6
spawn collect p5
mission run plan.toml --plan-only
mission run plan.toml
mission wait m1
mission note "Nothing uses minus yet" --mission m1
mission propose "Document minus" --mission m1
mission edit m1 --plan plan.toml
mission resume m1
mission wait m1
mission cancel m1
mission merge m1
chat say "SAY: Hello from the chat."
spawn wait p13
session archive p13
work start Spare
work rename spare old
work done old
work reopen old
work done old
work start Mistake
work delete mistake
work clear
work switch fix-the-calculator
mars add ../team
"""
READING = """
spawn show p1
spawn show p3
spawn show p4
spawn show p5
spawn show p6
spawn show p7
spawn list --all
spawn log p1 -n 0
chat events p13
spawn checks p1
spawn diff p1
spawn diff p1 --own
spawn files p1
spawn children p1
spawn tree p1
spawn stats
spawn overview
report show p6
report search addition
session search addition
session log p1 -n 0
session list --archived
session show p13
why calc.py:2
mission show m1
mission list
mission notes m1
memory list
memory search calculator
work list
work show fix-the-calculator
work show old
work sessions fix-the-calculator
events
config get defaults.max_depth
models config get models.fast
mars list
"""
REST = r"""
work
context
config show
spawn preview p1
spawn preview p3
spawn standing p3
mission preview m1
mission evidence m1
mission plan show m1
mission plan change m1
code show calc.py
models config show
models list
models probe api:mock-model --tool read_file
benchmark tools
agents list
agents show coder
skills list
skills show testing
code search add
code symbols add
code callers add
code map
mars outdated
mars upgrade
mars sync
mars init
mars check ../team
mars why helper
mars rename helper aide
mars link .cursor
mars override team --path ../team
mars resolve
mars repair
mars doctor
mars models list --live
mars cache info
mars cache clean
mars version patch --root ../released
mars remove team
work current
work task-dir
context kb
doctor
spawn --dry-run -p Hello
primary --dry-run
spawn approvals
spawn approve p1
spawn show p999
spawn --no-such-flag
completion words
completion bash
completion fish
completion zsh
completion install bash
spawn --worktree -p "RUN: echo Adds. > README.md"
spawn wait @latest
spawn sync @latest
spawn wait @latest
spawn merge @latest --squash --into docs --message "Describe the calculator"
spawn discard @latest
mission sync m1
mission wait m1
mission discard m1
memory forget $note
ask "Is anyone there?"
spawn -p "RUN: meridian ask 'Round up or down?'" --foreground
inbox
inbox dismiss p5
spawn answer @latest "SAY: Down."
spawn wait @latest
gc
evolve
"""
INTAKE = 'intake --label meridian --once --no-confine --check true -p "RUN: echo Multiplies. > NEWS"'
ON_A_FORGE = f"""
{INTAKE}
pr open @latest
pr follow @latest --once
pr merge @latest
"""


def commands(script):
    return [shlex.split(line.replace(r"\n", "\n")) for line in script.replace("\\\n", "").strip().splitlines()]


def name_of(words):
    try:
        return parse.parse(words).name
    except UsageError:
        return "a mistake"


def prepare(user, server):
    user.env["MERIDIAN_DEFAULT_MODEL"] = user.use("worker", server)
    user.harness("broken", "echo 'You have run out of quota' >&2; exit 1")
    user.harness("slow", "sleep 300")
    user.harness("judge", f"echo '{VERDICT}'")
    user.write("calc.py", "def add(a, b):\n    return a - b\n\n\nassert add(0, 0) == 0\n")
    user.write("plan.toml", PLAN)
    user.write("../team/agents/helper.md", "---\ndescription: Helps\n---\nHelp.\n")
    released = user.write("../released/mars.toml", '[package]\nversion = "1.0.0"\n').parent
    user.write("../released/skills/s/SKILL.md", "A skill")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        user.git(*command, cwd=released)
    user.git("add", "-A")
    user.git("commit", "-qm", "Add a calculator")


def run(user, script, **values):
    """Each command of the script, with its result."""
    return [(words, user("--json", *words)) for words in commands(Template(script).safe_substitute(values))]


def work(user, server):
    prepare(user, server)
    return run(user, WORK)


def whole(user, server):
    seen = work(user, server) + run(user, READING)
    note = user("memory", "list", "--json").json()["notes"][0]["id"]
    return seen + run(user, REST, note=note) + on_a_forge(user)


def on_a_forge(user):
    """An issue's way to a merge, on the one forge that needs nothing installed."""
    with tempfile.TemporaryDirectory() as folder, closing(GitLab(Path(folder))) as forge:
        forge.attach(user)
        forge.label(forge.open_issue("Say what is new"))
        seen = run(user, ON_A_FORGE)
        assert [each.state for each in forge.pulls()] == ["merged"], seen
        return seen
