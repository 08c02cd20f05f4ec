"""How the transcript appears to the model. Compaction changes only the indexes in a `View`, never the transcript.

While the view stays the same, each request begins with the whole of the one before it, so the server's cache hits.
"""

import json
from dataclasses import replace
from typing import NamedTuple

from meridian.shapes import as_text
from meridian.text import cut_middle, one_line
from meridian.worker.transcript import Action, Entry, Note, Step, Transcript, UserMessage

_CAPPED_RESULT = 600
_COMPRESSED_TEXT = 160


class View(NamedTuple):
    """How far each stage of compaction has got. Each number is an index: the stage applies to the entries before it."""

    capped: int = 0
    """Long results are cut."""
    masked: int = 0
    """Results are replaced by the name of the file that holds them."""
    pruned: int = 0
    """Steps that failed or were repeated are left out."""
    compressed: int = 0
    """The model's text and its calls' arguments are cut."""
    collapsed: int = 0
    """Steps are replaced by `digest`."""
    summarized: int = 0
    """Earlier turns are replaced by `summary`."""
    digest: str = ""
    """Stands for the collapsed steps."""
    summary: str = ""
    """Stands for the earlier turns."""
    retrieved: str = ""
    """Code that a search found for the task, shown before the first message."""


def shorten(text: str, limit: int, where: str) -> str:
    """Cut the middle out of a text that is over `limit` characters, and say where all of it can be read."""
    if len(text) <= limit:
        return text
    pointer = f"\n[all of it is in {where}]"
    return cut_middle(text, max(limit - len(pointer) - 30, 40)) + pointer


def visible(transcript: Transcript, view: View, folder: str) -> list[Entry]:
    """The entries as the model sees them under a view. `folder` is the path by which it reads saved results."""
    needless = _needless_steps(transcript.entries[: view.pruned], view.collapsed)
    shown: list[Entry] = [Note(view.retrieved)] if view.retrieved else []
    for index, entry in enumerate(transcript.entries):
        if transcript.is_task(index) or _is_earlier_dialogue(transcript, view, index):
            shown.append(entry)
        elif index >= max(view.collapsed, view.summarized) and index not in needless:
            shown.append(_reduce(entry, view, index, folder) if isinstance(entry, Step) else entry)
        if index + 1 == view.summarized:
            shown.append(Note(view.summary))
        if index + 1 == view.collapsed and view.digest:
            shown.append(Note(view.digest))
    return shown


def is_dialogue(entry: Entry) -> bool:
    """Whether an entry is a user's message or a model's report, and not the work between them."""
    return isinstance(entry, UserMessage) or (isinstance(entry, Step) and not entry.actions)


def _is_earlier_dialogue(transcript: Transcript, view: View, index: int) -> bool:
    """Whether an entry is dialogue from an earlier turn that no summary covers yet.

    Such an entry is always shown, because the model cannot find it again in the project.
    """
    return view.summarized <= index < transcript.turn_start and is_dialogue(transcript.entries[index])


def _needless_steps(entries: list[Entry], start: int) -> set[int]:
    """The indexes of the steps that only failed, or whose every call was made again later."""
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
    """A step as the view shortens it."""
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
        outcome = "failed; " if action.failed else ""
        pointer = f"[{outcome}the result is in {where}]"
        if len(pointer) < len(result):
            result = pointer
    elif index < view.capped:
        result = shorten(result, _CAPPED_RESULT, where)
    if index < view.compressed:
        brief = {
            name: cut_middle(as_text(value), _COMPRESSED_TEXT) or value for name, value in action.arguments.items()
        }
        call = call._replace(arguments=json.dumps(brief))
    return replace(action, result=result, call=call)
