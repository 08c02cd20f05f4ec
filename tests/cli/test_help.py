import re

import pytest

from meridian.cli import help, help_groups
from meridian.cli.parse import PACKAGES, listed, spellings
from meridian.ops import _operation

pytestmark = pytest.mark.quick


def named(groups):
    return sorted(" ".join(groups.values()).split())


@pytest.mark.parametrize("group", help_groups.COMMANDS)
def test_each_command_is_under_one_heading(group):
    commands = {each.name.removeprefix(group).split()[0] for each in listed(group)}
    assert named(help_groups.COMMANDS[group]) == sorted(commands), "Correct cli/help_groups.py."


@pytest.mark.parametrize("command", help_groups.FLAGS)
def test_a_heading_names_only_flags_that_exist_and_none_twice(command):
    flags = {flag for field in _operation.find(command, PACKAGES).fields for flag in spellings(field)[:1]}
    names = named(help_groups.FLAGS[command])
    assert names == sorted(flags.intersection(names))


def test_the_common_entries_come_first():
    assert re.search(r"(?m)^Run agents:\n  spawn ", help.page("", None).split("\n\n")[2])
    assert " wait, show, diff, merge, " in help.page("", None)
    page = help.page("spawn", _operation.find("spawn", PACKAGES))
    assert re.findall(r"(?m)^  (-\S+)", page)[:5] == ["-p,", "-m,", "-a,", "--worktree", "--check"]
    assert re.findall(r"(?m)^  spawn (\w+)", page)[:4] == ["wait", "show", "diff", "merge"]


def test_a_flag_under_no_heading_is_listed_last(monkeypatch):
    monkeypatch.setitem(help_groups.FLAGS, "spawn", {"Common flags": "-m"})
    page = help.page("spawn", _operation.find("spawn", PACKAGES))
    assert re.search(r"(?s)Common flags:\n  -m, --model [^\n]*\n\n.*Other arguments:\n  -p, --prompt ", page)
