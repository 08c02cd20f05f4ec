"""A mission's plan: its keys, and all that can be wrong with it. Errors point at the line."""

import re
from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from meridian import schema
from meridian.config import spawn_options, toml
from meridian.errors import MeridianError, UsageError, suggest
from meridian.schema import Arg, Field
from meridian.shapes import Json, as_list, as_object
from meridian.store import files
from meridian.text import one_line

Where = Callable[[int | None, str], str]
"""Names the place of a key, given its task's index, or None for the top of the plan."""

_LONGEST_ID = 80
_MOST_TASKS = 2000
_LARGEST_FILE = 8 << 20
EXAMPLE = 'Start each task with a line [[task]], then give it id = "..." and prompt = "...".'


class Task(NamedTuple):
    id: Annotated[str, Arg("The task's name, by which others come after it")]
    prompt: Annotated[str, Arg("What its agent is to do")]
    after: Annotated[Sequence[str], Arg("The tasks that must be merged before it starts")] = ()
    priority: Annotated[int, Arg("Of the tasks that are ready, the highest starts first")] = 0
    options: Mapping[str, Any] = {}
    """Fields of its spawn's request."""


class MissionPlan(NamedTuple):
    goal: Annotated[str, Arg("What the tasks add up to")] = ""
    checks: Annotated[Sequence[str], Arg("Commands that must pass on every merged result")] = ()
    parallel: Annotated[int, Arg("How many tasks are under way at once", low=1)] = 4
    max_cost: Annotated[float | None, Arg("USD for the whole mission", low=0.000001)] = None
    max_tokens: Annotated[int | None, Arg("Tokens for the whole mission", low=1)] = None
    tasks: Sequence[Task] = ()


_OPTIONS = {field.name: field for field in spawn_options.fields(lambda scope: scope.task)}
_NEGATIONS = {key: field for field in _OPTIONS.values() if (key := spawn_options.negation(field))}
_TASK_KEYS = {field.name: field for field in schema.fields(Task)} | _OPTIONS
_OWN_KEYS = {field.name: field for field in schema.fields(MissionPlan)}
_TOP_KEYS = {name: field for name, field in _TASK_KEYS.items() if name not in ("id", "after")} | _OWN_KEYS


def nowhere(index: int | None, key: str) -> str:
    """The `Where` of a plan that came as a value, and so has no lines."""
    return "the plan" if index is None else f"task {index + 1} of the plan"


def load(path: Path) -> tuple[Json, Where]:
    """A plan file's tables, and a function that finds the line of a key."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder", "Name the plan's TOML file.")
    if files.size(path) > _LARGEST_FILE:
        raise MeridianError(
            f"{path} is over 8 MB, too large for a plan", "Put the bulk in files that the prompts name."
        )
    return toml.load(path), lambda index, key: _locate(path, index, key)


def parse(document: Json, where: Where = nowhere) -> MissionPlan:
    keys = _checked(top(document), _TOP_KEYS, None, where)
    tables = as_list(document.get("task"))
    if not tables or not all(isinstance(table, dict) for table in tables):
        problem = "'task' is not a list of tables" if document.get("task") else "there are no tasks"
        raise MeridianError(f"{where(None, 'task')}: {problem}", EXAMPLE)
    if len(tables) > _MOST_TASKS:
        raise MeridianError(
            f"{where(None, 'task')}: {len(tables):,} tasks are more than the {_MOST_TASKS:,} that a plan may have",
            "Split it into several missions.",
        )
    defaults = {key: value for key, value in keys.items() if key not in _OWN_KEYS or key == "checks"}
    tasks = [_task(as_object(table), defaults, index, where) for index, table in enumerate(tables)]
    _check_graph(tasks, where)
    return MissionPlan(**{key: value for key, value in keys.items() if key in _OWN_KEYS}, tasks=tasks)


def amend(document: Json, flags: Json) -> Json:
    """A plan with a command's flags applied. They replace the keys at its top, but checks add up."""
    own = checks_in(document)
    if not (own and flags.get("checks")):
        return document | flags
    return document | flags | {"checks": [*own, *(each for each in flags["checks"] if each not in own)]}


def top(document: Json) -> Json:
    """The keys above a plan's tasks."""
    return {key: value for key, value in document.items() if key != "task"}


def values_of(table: Json) -> Json:
    """The keys of a task or of the top of a plan, checked and normalised so that they can be compared."""
    return _checked(table, _TASK_KEYS if "id" in table else _TOP_KEYS, None, nowhere)


def checks_in(table: Json, key: str = "checks") -> list[str]:
    """The checks of a plan or of a task, which may be written as one command or as a list."""
    checks = table.get(key)
    return [checks] if checks and isinstance(checks, str) else as_list(checks)


def to_toml(document: Json) -> str:
    import tomlkit

    def readable(value: Any) -> Any:
        return tomlkit.string(value, multiline=True) if isinstance(value, str) and "\n" in value[1:] else value

    tables = [{key: readable(value) for key, value in table.items()} for table in document["task"]]
    written = tomlkit.document()
    for key, value in (top(document) | {"task": tables}).items():
        written[key] = value
    return written.as_string()


def in_order(after: dict[str, Sequence[str]]) -> list[str]:
    """Task ids, each behind those that it comes after."""
    return list(TopologicalSorter(after).static_order())


def by_urgency(tasks: Sequence[Task]) -> list[Task]:
    """Sort by priority, and then put the longest chain first, since it decides when the mission ends."""
    after = {task.id: task.after for task in tasks}
    chain = dict.fromkeys(after, 0)
    for name in reversed(in_order(after)):
        for earlier in after[name]:
            chain[earlier] = max(chain[earlier], chain[name] + 1)
    return sorted(tasks, key=lambda task: (-task.priority, -chain[task.id]))


def _checked(table: Json, known: dict[str, Field], index: int | None, where: Where) -> Json:
    values: Json = {}
    for key, value in table.items():
        try:
            if key in _NEGATIONS:
                values[_NEGATIONS[key].name] = not schema.check(_NEGATIONS[key], value, f"'{key}'")
            elif key in known:
                given = _as_names(value) if key in ("id", "after") else value
                values[key] = schema.check(known[key], given, f"'{key}'")
            else:
                raise UsageError(f"unknown key '{one_line(key, 60)}'", _advice(key, known, index))
        except UsageError as error:
            raise MeridianError(f"{where(index, key)}: {error.cause}", error.next_step) from None
    return values


def _advice(key: str, known: dict[str, Field], index: int | None) -> str:
    if key in _OWN_KEYS:
        return "It is for the whole mission: move it above the first [[task]]."
    if key in _TASK_KEYS:
        return EXAMPLE
    if re.match(r"dep|need|requir", key):
        return "Did you mean after?"
    return suggest(key, [*known, "task"] if index is None else known)


def _as_names(value: Any) -> Any:
    """Turn numbers into text, since people number their tasks and leave out the quotes."""
    if names := as_list(value):
        return list(map(_as_names, names))
    return str(value).strip() if type(value) in (int, str) else value


def _task(table: Json, defaults: Json, index: int, where: Where) -> Task:
    values = defaults | _checked(table, _TASK_KEYS, index, where)
    for key in ("id", "prompt"):
        if not values.get(key, "").strip():
            raise MeridianError(f"{where(index, key)}: this task has no {key}", EXAMPLE)
    if len(values["id"]) > _LONGEST_ID or not values["id"].isprintable():
        raise MeridianError(f"{where(index, 'id')}: the id is not one short line", "Use a name such as `tokens`.")
    options = {key: values.pop(key) for key in _OPTIONS if key in values}
    return Task(**values, options=options)


def _check_graph(tasks: list[Task], where: Where) -> None:
    places: dict[str, int] = {}
    for index, task in enumerate(tasks):
        if places.setdefault(task.id, index) != index:
            raise MeridianError(
                f"{where(index, 'id')}: duplicate task id '{task.id}'",
                f"Rename it, or the first one at {where(places[task.id], 'id')}.",
            )
    for index, task in enumerate(tasks):
        if unknown := [name for name in task.after if name not in places]:
            name = unknown[0]
            raise MeridianError(
                f"{where(index, 'after')}: '{task.id}' comes after the unknown task '{one_line(name, 60)}'",
                suggest(name, places.keys() - {task.id}),
            )
    try:
        in_order({task.id: task.after for task in tasks})
    except CycleError as error:
        cycle: list[str] = error.args[1][::-1]
        raise MeridianError(
            f"{where(places[cycle[0]], 'after')}: the tasks form a cycle: {' after '.join(cycle)}",
            "Remove one of these from an `after`.",
        ) from None


def _locate(path: Path, index: int | None, key: str) -> str:
    """The place of a key as `FILE:LINE`: in its task, else at the top of the plan, else the task's first line."""
    # A prompt of several lines may itself hold TOML.
    text = re.sub(r"(?s)(\"\"\"|''').*?\1", lambda found: "\n" * found[0].count("\n"), files.read_user_text(path) or "")
    lines: dict[tuple[int | None, str], int] = {}
    current: int | None = None
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"\s*\[\[\s*[\"']?task[\"']?\s*\]\]", line):
            current = 0 if current is None else current + 1
            lines[current, ""] = number
        elif named := re.match(r"\s*(\[*)\s*[\"']?([^\s\"'=.#\[\]]+)[\"']?\s*[=.\]]", line):
            lines.setdefault((None if named[1] else current, named[2]), number)
    number = lines.get((index, key)) or lines.get((None, key)) or lines.get((index, ""))
    if number:
        return f"{path}:{number}"
    return str(path) if index is None else f"{path}, task {index + 1}"
