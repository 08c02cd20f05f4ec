"""How each part of a conversation looks. Whatever a model or a tool wrote is only ever text, never markup."""

import difflib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from rich.text import Text

from meridian import secrets
from meridian.chat.turn import Call, Change, Outcome
from meridian.ops import _rows
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_text
from meridian.text import encode, money, one_line, printable

_RESULT_LINES = 6
_DIFF_LINES = 30
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_STEP_BOXES = {"completed": ("[x]", "green"), "in_progress": ("[>]", "bold"), "failed": ("[!]", "red")}
BAR = "  │ "
"""The margin of a card's body. Unlike other margins, it is repeated on each wrapped row."""


class Line(NamedTuple):
    """Text that is fitted to the width, to the right of its margin."""

    margin: str
    text: Text
    style: str = "dim"
    """The margin's style."""
    wraps: bool = True


BLANK = Line("", Text())


def plain(text: str, style: str = "") -> Text:
    """Text without control characters."""
    return Text(printable(encode(text).decode()), style)


def exact(text: str, style: str = "") -> Text:
    """Text with its control characters spelt out. A person approves this, and dropping one could hide a command."""
    shown = (each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)
    return Text("".join(shown), style)


def asked(text: str) -> list[Line]:
    """The user's message."""
    return [BLANK, Line("> ", plain(secrets.mask(text).rstrip(), "bold"), "bold cyan")]


def note(text: str, style: str = "dim") -> list[Line]:
    return [Line("", plain(secrets.mask(text), style))]


def heading(call: Call, mark: str, style: str) -> Line:
    """One line that names a tool call."""
    subject = one_line(call.subject, 500)
    return Line(f"{mark} ", Text.assemble(plain(call.name, "bold"), " ", plain(subject)), style, wraps=False)


def question(call: Call, change: Change | None) -> list[Line]:
    """A call that waits for approval, with all that it would do, uncut."""
    if change:
        body = [Line(BAR, exact(line, _DIFF_STYLES.get(line[0], ""))) for line in _diff(change, numbered=False)]
        return [Line("? ", Text.assemble(exact(call.name, "bold"), " ", exact(change.path)), "bold yellow"), *body]
    values = {key: each if isinstance(each, str) else json.dumps(each) for key, each in call.input.items()}
    body = (Line(BAR, exact(value if key == "command" else f"{key}: {value}")) for key, value in values.items())
    return [Line("? ", exact(call.name, "bold"), "bold yellow"), *body]


def outcome(result: Outcome, *, was_previewed: bool) -> list[Line]:
    """A finished call, with the start of its result. A diff that was shown for approval is not shown again."""
    lines = [heading(result.call, "✗", "red") if result.failed else heading(result.call, "✓", "green")]
    if result.change and not was_previewed:
        lines += _first_lines(
            (plain(line, _DIFF_STYLES.get(line[0], "")) for line in _diff(result.change)), _DIFF_LINES
        )
    output = (plain(line[:1000], "" if result.failed else "dim") for line in result.text.strip("\n").splitlines())
    return lines + _first_lines(output, _RESULT_LINES, wraps=result.failed)


def plan(steps: list[Json]) -> list[Line]:
    lines = [Line("", Text("Plan", "bold"))] if steps else []
    for step in steps:
        box, style = _STEP_BOXES.get(as_text(step.get("status")), ("[ ]", ""))
        lines.append(Line(f"  {box} ", plain(one_line(as_text(step.get("text")), 200)), style))
        parts = as_list(step.get("steps")) if step.get("status") == "in_progress" else []
        lines += (Line("      - ", plain(one_line(as_text(part), 200), "dim")) for part in parts)
    return lines


def ending(spawn: Spawn) -> list[Line]:
    """The last lines of a turn: how it ended, and what it took."""
    tokens = (spawn.input_tokens or 0) + (spawn.output_tokens or 0)
    figures = (
        spawn.id,
        _rows.took(spawn.duration_secs),
        f"{tokens:,} tokens" if tokens else None,
        money(spawn.total_cost_usd),
    )
    lines = note(" · ".join(each for each in figures if each))
    if spawn.status == "failed":
        return note(f"Failed ({spawn.error}): {spawn.detail}", "red") + lines
    if spawn.status == "cancelled":
        return note("Interrupted. Say what to do next.", "yellow") + lines
    return lines


def _diff(change: Change, *, numbered: bool = True) -> Iterator[str]:
    """The lines of a change's diff.

    An edit that has not run yet is a fragment of its file, and so is not `numbered`.
    """
    old = change.old.removesuffix("\n").split("\n") if change.old else []
    new = change.new.removesuffix("\n").split("\n") if change.new else []
    without_file_names = islice(difflib.unified_diff(old, new, n=2, lineterm=""), 2, None)
    for index, line in enumerate(without_file_names):
        if numbered or not line.startswith("@"):
            yield line
        elif index:
            yield "@@"


def _first_lines(texts: Iterable[Text], most: int, *, wraps: bool = False) -> list[Line]:
    rest = iter(texts)
    lines = [Line(BAR, text, wraps=wraps) for text in islice(rest, most)]
    more = sum(1 for _ in rest)
    if more:
        noun = "line" if more == 1 else "lines"
        lines.append(Line(BAR, Text(f"… {more} more {noun}", "dim")))
    return lines
