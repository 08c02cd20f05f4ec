"""How the transcript appears to the model. Nothing in the transcript changes: compaction only moves marks in a view.

While the marks stand still, each request begins with the whole of the one before it, so caches hit.
"""

import json
from dataclasses import replace
from typing import NamedTuple

from meridian.shapes import as_text
from meridian.text import cut_middle, one_line
from meridian.worker.transcript import Action, Entry, Note, Said, Step, Transcript

_CAPPED_RESULT = 600
_COMPRESSED_TEXT = 160


class View(NamedTuple):
    """Each mark is an index into the entries: its stage applies to those before it."""

    capped: int = 0
    masked: int = 0
    pruned: int = 0
    compressed: int = 0
    collapsed: int = 0
    summarized: int = 0
    digest: str = ""
    """Stands for the collapsed steps."""
    summary: str = ""
    """Stands for the earlier turns."""
    retrieved: str = ""


def shorten(text: str, limit: int, where: str) -> str:
    pointer = f"\n[all of it is in {where}]"
    return text if len(text) <= limit else cut_middle(text, max(limit - len(pointer) - 30, 40)) + pointer


def visible(transcript: Transcript, view: View, folder: str) -> list[Entry]:
    """`folder` is the path by which the model reads saved results."""
    needless = _needless(transcript.entries[: view.pruned], view.collapsed)
    shown: list[Entry] = [Note(view.retrieved)] if view.retrieved else []
    for index, entry in enumerate(transcript.entries):
        if transcript.is_task(index) or _is_earlier_talk(transcript, view, index):
            shown.append(entry)
        elif index >= max(view.collapsed, view.summarized) and index not in needless:
            shown.append(_reduce(entry, view, index, folder) if isinstance(entry, Step) else entry)
        if index + 1 == view.summarized:
            shown.append(Note(view.summary))
        if index + 1 == view.collapsed and view.digest:
            shown.append(Note(view.digest))
    return shown


def is_talk(entry: Entry) -> bool:
    """The user's words and the model's reports, as against the work between them."""
    return isinstance(entry, Said) or (isinstance(entry, Step) and not entry.actions)


def _is_earlier_talk(transcript: Transcript, view: View, index: int) -> bool:
    """What was said in earlier turns cannot be found again in the project, so only a summary may replace it."""
    return view.summarized <= index < transcript.turn_start and is_talk(transcript.entries[index])


def _needless(entries: list[Entry], start: int) -> set[int]:
    """Steps that only failed, or whose every call was made again later."""
    found: set[int] = set()
    later: set[tuple[str, str]] = set()
    for index in reversed(range(start, len(entries))):
        if isinstance(step := entries[index], Step) and step.actions:
            calls = [(action.call.name, action.call.arguments) for action in step.actions]
            if later.issuperset(calls) or all(action.failed for action in step.actions):
                found.add(index)
            later.update(calls)
    return found


def _reduce(step: Step, view: View, index: int, folder: str) -> Step:
    actions = [_reduce_action(action, view, index, f"{folder}/{action.number}.txt") for action in step.actions]
    # Signed thinking must go back exactly as it came, so only the plain kind is cut.
    if index < view.capped and step.echo and (thought := as_text(step.echo.get("reasoning_content"))):
        step = step._replace(echo=step.echo | {"reasoning_content": cut_middle(thought, _COMPRESSED_TEXT)})
    if index < view.compressed:
        return Step(one_line(step.text, _COMPRESSED_TEXT), actions, step.echo)
    return step._replace(actions=actions)


def _reduce_action(action: Action, view: View, index: int, where: str) -> Action:
    result, call = action.result or "", action.call
    if index < view.masked:
        result = min(result, f"[{'failed; ' * action.failed}the result is in {where}]", key=len)
    elif index < view.capped:
        result = shorten(result, _CAPPED_RESULT, where)
    if index < view.compressed:
        brief = {
            name: cut_middle(as_text(value), _COMPRESSED_TEXT) or value for name, value in action.arguments.items()
        }
        call = call._replace(arguments=json.dumps(brief))
    return replace(action, result=result, call=call)
