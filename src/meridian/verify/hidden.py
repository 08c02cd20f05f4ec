"""Checks that an agent is not shown. A label stands for each of them everywhere but in a log under the user's home."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from meridian import secrets
from meridian.text import encode
from meridian.verify.checks import CheckResult


class Hidden(NamedTuple):
    label: str
    command: str
    log: str
    """The file that gets its command and its output."""


def labelled(commands: Sequence[str], log: Path) -> list[Hidden]:
    return [Hidden(f"hidden check {number}", each, str(log)) for number, each in enumerate(dict.fromkeys(commands), 1)]


def run(check: Hidden, execute: Callable[[str, Path], CheckResult]) -> CheckResult:
    """Have `execute` run a command with a log. The result holds no more than the label and whether it passed."""
    note(Path(check.log), check.label)
    result = execute(check.command, Path(check.log))
    last_line = result.excerpt.rpartition("\n")[2]
    ending = "passed" if result.passed else f"failed {last_line}"
    note(Path(check.log), f"{check.label} {ending}")
    return CheckResult(check.label, result.passed, "" if result.passed else "[its command and output are hidden]")


def note(log: Path, text: str) -> None:
    """Add a line of our own to a hidden log."""
    log.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.parent.mkdir(mode=0o700, exist_ok=True)
    with open(log, "ab") as file:
        file.write(encode(f"== {secrets.mask(text)}\n"))
