"""Finding a command, and what a mistake on the command line is told."""

import re
import subprocess
import sys

import pytest

from meridian.cli.parse import PACKAGES, parse
from meridian.errors import UsageError
from meridian.ops import _operation

COLD = """
import sys
from meridian.cli.parse import PACKAGES
from meridian.ops import _operation
# Nothing is imported, so that one operation's module cannot declare another's.
_operation.import_module = lambda name, real=_operation.import_module: real(name) if name in PACKAGES else print(name)
for name in sys.argv[1:]:
    _operation.find(name, PACKAGES)
    print("--")
"""


def test_every_operation_is_in_the_module_where_a_new_process_looks_for_it():
    operations = _operation.everything(PACKAGES)
    output = subprocess.check_output([sys.executable, "-c", COLD, *(each.name for each in operations)], text=True)
    searched = dict(zip(operations, output.split("--\n"), strict=False))
    assert [each.name for each in operations if each.function.__module__ not in searched[each].split()] == []


@pytest.mark.parametrize(
    ("line", "cause", "next_step"),
    [
        ("spawn --zzz", "unknown flag '--zzz'", "See `meridian spawn --help`."),
        ("spawn --cost 1", "unknown flag '--cost'", "Did you mean --max-cost? See `meridian spawn --help`."),
        ("spawn -p --json", "-p needs a value", "It is for: The task"),
        ("spawn -p x --check --worktree", "--check needs a value", "It is for"),
        ("spawn -p one -p two", "-p is given twice", "Give it once"),
        ("spawn fix the bug", "unknown command 'spawn fix'", 'Give a task as -p "TEXT"'),
        ("spawn help", "unknown command 'spawn help'", "See `meridian spawn --help`."),
        ("spawn p1", "unknown command 'spawn p1'", "show"),
        ("diff p1", "unknown command 'diff'", "Did you mean spawn diff?"),
        ("spawn kill", "unknown command 'spawn kill'", "cancel"),
    ],
)
def test_a_mistake_is_named(line, cause, next_step):
    with pytest.raises(UsageError) as raised:
        parse(line.split())
    assert raised.value.cause == cause
    assert next_step in raised.value.next_step
    assert len(raised.value.next_step) < 250


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("spawn --foreground=true", {"background": False}),
        ("spawn --foreground=no", {"background": True}),
        ("spawn --worktree=false", {"worktree": False}),
        ("spawn -p=--json", {"prompt": "--json"}),
        ("config set max_depth -1", {"key": "max_depth", "value": "-1"}),
        ("show p1 --report", {"spawn_id": "p1", "include_report_body": True}),
        ("spawn refactor", {"prompt": "refactor"}),
    ],
)
def test_values(line, arguments):
    assert parse(line.split()).arguments == arguments


def test_help_leaves_out_what_only_our_programs_call(meridian):
    page = meridian("help", "spawn").stdout
    assert "spawn wait" in page
    assert "spawn stream" not in page
    assert meridian("spawn", "collect", "p1").exit_code == 0


def test_a_warning_is_printed_once(meridian):
    result = meridian("spawn", "-m", meridian.harness("echo", "cat"), "-p", "Go", "--prompt-var", "A=b")
    assert (result.json()["warning"], result.stderr) == ("the prompt has no {{A}} to fill", "")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--yolo", "--approval", "confirm"], "--yolo contradicts"), (["--config", "."], "is not a regular file")],
)
def test_a_flag_is_never_dropped_in_silence(meridian, flags, cause):
    assert cause in meridian("spawn", "-m", meridian.harness("echo", "cat"), "-p", "Go", *flags).stderr
    assert not meridian.state.exists()


def shell(meridian, line):
    return subprocess.run(["sh", "-c", line], cwd=meridian.root, env=meridian.env, capture_output=True, text=True)


def test_a_spawn_starts_with_all_streams_closed(meridian):
    assert shell(meridian, f"meridian spawn -m {meridian.harness('echo', 'cat')} -p Go <&- >&- 2>&-").returncode == 0
    assert meridian.wait("p1")["report_body"] == "Go"


def test_a_deleted_folder_is_named(meridian):
    assert "folder has been deleted" in shell(meridian, "mkdir gone; cd gone; rmdir ../gone; meridian list").stderr


def test_the_help_of_a_flag_that_turns_something_off_describes_the_flag(meridian):
    assert re.search(r"--foreground +Wait for the spawn", meridian("spawn", "--help").stdout)
