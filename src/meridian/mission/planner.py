"""Have the planner turn a goal into a plan, and send the plan back to it until it is valid."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from meridian.errors import LimitReached, MeridianError
from meridian.mission import plan, replies, tasks
from meridian.mission.record import Charter
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_object, as_objects
from meridian.spawn import launch, waiting
from meridian.spawn.prompt import join, material
from meridian.spawn.request import Role, SpawnRequest
from meridian.store import files
from meridian.store.project import Project

_TRIES = 3
_MOST_MARKS = 24
_FORM = "Answer with the whole plan as one fenced TOML block, and change no file. The goal:"
_FENCE = re.compile(r"\s*(```|~~~)")
_STATEMENT = re.compile(r"\s*(\[\[\s*\w+\s*\]\]|\w+\s*=\s*\S)")


class Written(NamedTuple):
    document: Json
    """With the goal and the caller's flags."""
    path: Path


def request(charter: Charter, correction: str = "") -> SpawnRequest:
    flags = charter.document
    text = join(correction or "Write a mission plan.", _FORM, flags["goal"])
    model = charter.planner or flags.get("model")
    return SpawnRequest(text, model=model, agent="planner", sandbox="read-only", desc="plan a mission")


def write(project: Project, charter: Charter, mission_id: str | None = None) -> Written:
    asked, tries = request(charter), 0
    while True:
        spawn, tries = _run(project, asked, mission_id), tries + 1
        folder = Folder.of(project, spawn.id)
        files.replace(path := folder.path / "plan.toml", extract(folder.read_report() or ""))
        try:
            document, where = plan.load(path)
            document = _with_flags(document, charter.document)
            tasks.admit_all(project, charter, plan.parse(document, where), where)
        except LimitReached:
            raise
        except MeridianError as error:
            if tries == _TRIES:
                raise MeridianError(
                    f"the planner gave no valid plan in {tries} tries: {error.cause}",
                    f"Correct that file and run it, or choose a stronger model with --planner. {error.next_step}",
                ) from None
            correction = material("Your plan was refused", str(error).replace(str(path), path.name))
            asked = request(charter, correction)._replace(continue_from=spawn.id)
        else:
            files.replace(path, plan.to_toml(document))
            return Written(document, path)


def extract(report: str) -> str:
    """The plan in a report: the last fenced block that is one, bare TOML amid prose, or JSON. Else the likeliest."""
    report = re.sub(r"(?m)^([ \t]*\[\[ *task)s(?= *\]\])", r"\1", report)
    candidates = [dedent("\n".join(lines)).strip() + "\n" for lines in _stretches(report.split("\n"))]
    likely = [each for each in candidates if "[[task" in each.replace(" ", "")]
    return next(filter(_is_plan, candidates), None) or _from_json(report) or next(iter(likely or candidates), report)


def _from_json(report: str) -> str | None:
    def given(table: Json) -> Json:
        return {key: value for key, value in table.items() if value is not None}

    for _, value in reversed(list(replies.values(report))):
        document = given(as_object(value))
        if tables := as_objects(document.pop("tasks", None) or document.get("task")):
            with suppress(ValueError, RecursionError):
                return plan.to_toml(document | {"task": list(map(given, tables))})
    return None


def _with_flags(document: Json, flags: Json) -> Json:
    """A model that the planner names stands, since `-m` may have been meant for the planner alone."""
    for key in document.keys() & {"max_cost", "max_tokens"}:
        raise MeridianError(f"the plan sets {key} for the whole mission", "Leave it out: the user sets the budget.")
    return plan.amend(document, {key: value for key, value in flags.items() if key != "model" or key not in document})


def _stretches(lines: list[str]) -> Iterator[list[str]]:
    """A prompt in the plan may hold fences of its own, so any later fence may be the one that closes the block."""
    fences = [number for number, line in enumerate(lines) if _FENCE.match(line)][-_MOST_MARKS:]
    for start in reversed(fences):
        if any(map(_STATEMENT.match, lines[start + 1 :])):
            ends = [*(end for end in fences if end > start), len(lines)]
            yield from (lines[start + 1 : end] for end in ends)
    statements = [number for number, line in enumerate(lines) if _STATEMENT.match(line)]
    if statements:
        # Prose may follow the last statement, but never stand before it: that would drop tasks unseen.
        ends = range(statements[-1] + 1, len(lines) + 1)
        yield from (lines[statements[0] : end] for end in [*ends[:200], len(lines)])


def _is_plan(text: str) -> bool:
    try:
        return "task" in tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return False


def _run(project: Project, asked: SpawnRequest, mission_id: str | None) -> Spawn:
    started = launch.start(project, asked, Role(mission_id=mission_id)).spawn
    (spawn,) = waiting.wait(project, [started])
    waiting.collect(project, [spawn])
    if spawn.status != "succeeded":
        raise MeridianError(
            f"the planner {spawn.id} ended without a plan ({spawn.error}): {spawn.detail or spawn.status}",
            f"See `meridian spawn log {spawn.id}`, or choose another model with --planner.",
        )
    return spawn
