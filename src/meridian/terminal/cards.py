"""How each part of a conversation looks. Whatever a model or a tool wrote is only ever text, never markup."""

import difflib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from rich.text import Text

from meridian import secrets
from meridian.chat.turn import Call, Change, Outcome
from meridian.ops import _spawns
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_list, as_text
from meridian.text import encode, one_line, printable

_RESULT_LINES = 6
_DIFF_LINES = 30
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_STEPS = {"completed": ("[x]", "green"), "in_progress": ("[>]", "bold"), "failed": ("[!]", "red")}
_BAR = "  │ "


class Line(NamedTuple):
    """Text that is fitted to the width, to the right of its margin."""

    margin: str
    text: Text
    style: str = "dim"
    """The margin's."""
    wraps: bool = True


BLANK = Line("", Text())


def plain(text: str, style: str = "") -> Text:
    return Text(printable(encode(text).decode()), style)


def exact(text: str, style: str = "") -> Text:
    """For what a person approves: a control character is spelt out, since dropping it could hide part of a command."""
    shown = (each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)
    return Text("".join(shown), style)


def asked(text: str) -> list[Line]:
    return [BLANK, Line("> ", plain(secrets.mask(text).rstrip(), "bold"), "bold cyan")]


def note(text: str, style: str = "dim") -> list[Line]:
    return [Line("", plain(secrets.mask(text), style))]


def heading(call: Call, mark: str, style: str) -> Line:
    subject = one_line(call.subject, 500)
    return Line(f"{mark} ", Text.assemble(plain(call.name, "bold"), " ", plain(subject)), style, wraps=False)


def question(call: Call, change: Change | None) -> list[Line]:
    """All that the call would do, uncut."""
    if change:
        body = [Line(_BAR, exact(line, _DIFF_STYLES.get(line[0], ""))) for line in _diff(change, numbered=False)]
        return [Line("? ", Text.assemble(exact(call.name, "bold"), " ", exact(change.path)), "bold yellow"), *body]
    values = {key: each if isinstance(each, str) else json.dumps(each) for key, each in call.input.items()}
    body = (Line(_BAR, exact(value if key == "command" else f"{key}: {value}")) for key, value in values.items())
    return [Line("? ", exact(call.name, "bold"), "bold yellow"), *body]


def outcome(result: Outcome, *, was_previewed: bool) -> list[Line]:
    lines = [heading(result.call, *(("✗", "red") if result.failed else ("✓", "green")))]
    if result.change and not was_previewed:
        lines += _some((plain(line, _DIFF_STYLES.get(line[0], "")) for line in _diff(result.change)), _DIFF_LINES)
    said = (plain(line[:1000], "" if result.failed else "dim") for line in result.text.strip("\n").splitlines())
    return lines + _some(said, _RESULT_LINES, wraps=result.failed)


def plan(steps: list[Json]) -> list[Line]:
    lines = [Line("", Text("Plan", "bold"))] if steps else []
    for step in steps:
        box, style = _STEPS.get(as_text(step.get("status")), ("[ ]", ""))
        lines.append(Line(f"  {box} ", plain(one_line(as_text(step.get("text")), 200)), style))
        parts = as_list(step.get("steps")) if step.get("status") == "in_progress" else []
        lines += (Line("      - ", plain(one_line(as_text(part), 200), "dim")) for part in parts)
    return lines


def ending(spawn: Spawn) -> list[Line]:
    tokens = (spawn.input_tokens or 0) + (spawn.output_tokens or 0)
    figures = (
        spawn.id,
        _spawns.took(spawn.duration_secs),
        tokens and f"{tokens:,} tokens",
        _spawns.money(spawn.total_cost_usd),
    )
    lines = note(" · ".join(each for each in figures if each))
    if spawn.status == "failed":
        return note(f"Failed ({spawn.error}): {spawn.detail}", "red") + lines
    return note("Interrupted. Say what to do next.", "yellow") * (spawn.status == "cancelled") + lines


def _diff(change: Change, *, numbered: bool = True) -> Iterator[str]:
    """The lines of an edit that has not run yet are a fragment of the file, so their numbers would mislead."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (change.old, change.new))
    for index, line in enumerate(islice(difflib.unified_diff(old, new, n=2, lineterm=""), 2, None)):
        if numbered or not line.startswith("@"):
            yield line
        elif index:
            yield "@@"


def _some(texts: Iterable[Text], most: int, *, wraps: bool = False) -> list[Line]:
    rest = iter(texts)
    lines = [Line(_BAR, text, wraps=wraps) for text in islice(rest, most)]
    more = sum(1 for _ in rest)
    return lines + [Line(_BAR, Text(f"… {more} more line{'s' * (more > 1)}", "dim"))] * bool(more)
