"""`merge --skip-check`: take named checks out of what a merged result must pass."""

from collections.abc import Sequence
from typing import NamedTuple

from meridian.errors import UsageError
from meridian.text import one_line
from meridian.verify.checks import SANDBOXED
from meridian.verify.gate import Gate


class Skipped(NamedTuple):
    gate: Gate
    """The gate without the skipped checks."""
    names: list[str]
    """The checks that were taken out, as `show` names them."""


def skip(gate: Gate, wanted: Sequence[str]) -> Skipped:
    """Take the `wanted` checks out of the gate. An unknown name is refused, so that no typo is recorded as a skip."""
    known = [*gate.commands, *(each.label for each in gate.hidden)]
    labels = {_plain(each.command): each.label for each in gate.hidden}
    for name in wanted:
        if _plain(name) not in (*map(_plain, known), *labels):
            listed = ", ".join(f"`{one_line(each, 200)}`" for each in known)
            raise UsageError(
                f"--skip-check names `{one_line(name, 200)}`, which is no check of this merge",
                f"Its checks are: {listed}." if known else "It has no checks: leave the flag out.",
            )
    unwanted = set(map(_plain, wanted))
    unwanted |= {label for command, label in labels.items() if command in unwanted}
    hidden = [each for each in gate.hidden if each.label not in unwanted]
    commands = [each for each in gate.commands if _plain(each) not in unwanted]
    return Skipped(
        gate._replace(commands=commands, hidden=hidden), [each for each in known if _plain(each) in unwanted]
    )


def _plain(command: str) -> str:
    return " ".join(command.removesuffix(SANDBOXED).split())
