"""The live view of the spawn tree."""

import asyncio
from collections import Counter

from prompt_toolkit import Application
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, Layout, Window
from rich.console import Console
from rich.text import Text

from meridian.ops import _rows
from meridian.terminal import cards
from meridian.terminal.cards import Line
from meridian.terminal.rows import TreeRow
from meridian.terminal.tree import Tree
from meridian.terminal.view import draw
from meridian.text import money, one_line

_REFRESH_SECONDS = 1.0
_STYLES = {"succeeded": "green", "failed": "red", "cancelled": "yellow", "running": "cyan", "queued": "magenta"}
_HEADINGS = ("SPAWN", "STATUS", "MODEL", "TIME", "COST", "TASK")
# The least width at which each of those is shown.
_SHOWN_FROM = (0, 0, 76, 0, 56, 0)
_WIDEST_COLUMN = 28
_FRAME_ROWS = 3


def run(tree: Tree) -> None:
    asyncio.run(_Screen(tree).run())


class _Screen:
    """The full-screen view, which scrolls and refreshes until the user quits."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._rows, self._first_row = tree, tree.rows(), 0
        self._console = Console(highlight=False)
        layout = Layout(Window(FormattedTextControl(self._page), always_hide_cursor=True))
        self._app = Application[None](layout, key_bindings=self._keys(), full_screen=True)

    async def run(self) -> None:
        showing = asyncio.create_task(self._app.run_async())
        while True:
            has_quit, _ = await asyncio.wait([showing], timeout=_REFRESH_SECONDS)
            if has_quit:
                break
            if (rows := self._tree.rows()) != self._rows:
                self._rows = rows
                self._app.invalidate()
        showing.result()

    def _keys(self) -> KeyBindings:
        def scroll(event: KeyPressEvent) -> None:
            self._first_row += steps[event.key_sequence[0].key]  # `_page` brings it back into range.

        def leave(event: KeyPressEvent) -> None:
            if not event.app.is_done:
                event.app.exit()

        page, keys = self._visible_rows, KeyBindings()
        steps = {
            "up": -1,
            "k": -1,
            "down": 1,
            "j": 1,
            "pageup": -page,
            "pagedown": page,
            "home": -(1 << 30),
            "end": 1 << 30,
        }
        for key in steps:
            keys.add(key)(scroll)
        for key in ("q", "c-c", "c-d", "<sigint>"):
            keys.add(key)(leave)
        return keys

    @property
    def _visible_rows(self) -> int:
        return max(1, self._console.height - _FRAME_ROWS)

    def _page(self) -> ANSI:
        rows, room = self._rows, self._visible_rows
        self._first_row = max(0, min(self._first_row, len(rows) - room))
        shown = rows[self._first_row : self._first_row + room]
        table = _table(shown, self._console.width) if rows else [Text("No spawns yet.")]
        footer = "q quits"
        if len(rows) > room:
            footer += f" · ↑↓ {self._first_row + 1}-{self._first_row + len(shown)} of {len(rows)}"
        padding = [Text() for _ in range(room + 1 - len(table))]
        texts = [_summary(rows), *table, *padding, Text(footer, "dim")]
        return ANSI(draw(self._console, (Line("", text, wraps=False) for text in texts)).removesuffix("\n"))


def _summary(rows: list[TreeRow]) -> Text:
    counts = Counter(row["status"] for row in rows)
    order = ("running", "queued", "failed", "succeeded", "cancelled")
    parts = [Text(f"{counts[status]} {status}", _STYLES[status]) for status in order if counts[status]]
    if any(row["needs_approval"] for row in rows):
        parts.insert(0, Text("See `meridian spawn approvals`", "bold yellow"))
    cost, unpriced = sum(row["cost_usd"] or 0 for row in rows), sum(row["unpriced"] for row in rows)
    if cost:
        parts.append(Text(money(cost, unpriced) or ""))
    return Text(" · ").join(parts)


def _table(rows: list[TreeRow], width: int) -> list[Text]:
    """The rows as aligned columns, as many as the width has room for. The last column takes what is left."""
    grid = [[Text(heading, "dim") for heading in _HEADINGS], *map(_cells, rows)]
    grid = [[cell for cell, least in zip(cells, _SHOWN_FROM, strict=True) if width >= least] for cells in grid]
    for column in list(zip(*grid, strict=True))[:-1]:
        widest = min(_WIDEST_COLUMN, max(cell.cell_len for cell in column))
        for cell in column:
            cell.truncate(widest, overflow="ellipsis", pad=True)
    return [Text("  " if width >= 56 else " ").join(cells) for cells in grid]


def _cells(row: TreeRow) -> list[Text]:
    status = Text("asks you", "bold yellow") if row["needs_approval"] else Text(row["status"], _STYLES[row["status"]])
    news = row["last_message"] or (row["failure_reason"] if row["status"] == "failed" else "")
    task = cards.plain(one_line(row["title"], 36 if news else 200))
    return [
        Text.assemble((row["branch_lines"], "dim"), (row["spawn_id"], "bold")),
        status,
        cards.plain(one_line(row["model"])),
        Text(_rows.took(row["duration_secs"]) or ""),
        Text(money(row["cost_usd"], row["unpriced"]) or ""),
        Text.assemble(task, cards.plain(f" > {one_line(news, 200)}" if news else "", "dim")),
    ]
