"""Where a mission is kept: what it runs under the user's home, and what has happened in the project."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from meridian import secrets
from meridian.config.choices import Sandbox
from meridian.errors import MeridianError, NotFound
from meridian.mission.plan import MissionPlan, parse
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.shapes import Json, as_text
from meridian.spawn.running import waiting
from meridian.store import files, locks
from meridian.store.journal import Journal, now
from meridian.store.project import Project, user_folder, user_folder_for
from meridian.text import one_line
from meridian.workspace import removal
from meridian.workspace.git import BRANCH_PREFIX

EventKind = Literal[
    "start",
    "adopted",
    "merging",
    "returned",
    "merged",
    "failed",
    "note",
    "proposed",
    "replaced",
    "rechecked",
    "reopened",
    "closed",
    "sync",
]
"""The events in a mission's journal. docs/reference/format.md describes them."""


class Answer(TypedDict):
    """What a blocked task was told."""

    task: str
    text: str
    may_change_tests: list[str]


class MissionSpec(NamedTuple):
    """A mission's plan and flags. They are stored under the user's home, since an agent can write the project."""

    document: Json
    """The plan's tables. Until a planner has answered there are only the goal and the flags."""
    planner: str | None = None
    sandbox: Sandbox | None = None
    """The level that the caller asked for."""
    ceiling: Sandbox | None = None
    """The highest level of any task, which the conductor must have to hand it down."""
    untrusted: bool = False
    timeout: str | float | None = None
    sync_onto: str | None = None
    """If set, the conductor runs no task, and brings the work onto this commit instead."""
    plan_file: str | None = None
    written: Json | None = None
    """The keys at the top of the plan as its author wrote them, before any flags. 0.1.0 did not keep them."""
    confined: bool = False
    """Whether a confined agent started it."""
    answers: Mapping[str, Answer] = {}
    """By the id of the spawn that asked."""
    issue: str = ""
    """The number of the issue that its goal quotes."""

    def plan(self) -> MissionPlan:
        if "task" in self.document:
            return parse(self.document)
        return MissionPlan(self.document["goal"], self.document.get("checks", ()))


class Mission(NamedTuple):
    project: Project
    id: str

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def folder(self) -> Path:
        return self.project.state / "missions" / self.id

    @property
    def journal(self) -> Journal:
        """docs/reference/format.md lists its events."""
        return Journal(self.folder / "events.jsonl")

    def log(self, event: EventKind, **values: object) -> None:
        self.journal.append(secrets.mask_json({"event": event, "at": now(), **values}))

    def events(self, kind: EventKind) -> list[Json]:
        return [event for event in self.journal.events() if event.get("event") == kind]

    def spawns(self) -> list[Spawn]:
        """Its conductors, planners and tasks, oldest first."""
        return history.select(self.project, mission_id=[self.id])[::-1]

    def outline(self) -> Json:
        """The goal and the graph, to show. Nothing that is run comes from here."""
        return files.read_json(self.folder / "outline.json")

    def spec(self) -> MissionSpec:
        for state in self._states():
            if stored := files.read_json(self._spec_path(state)):
                return MissionSpec(**{name: stored[name] for name in MissionSpec._fields if name in stored})
        raise MeridianError(
            f"the plan of {self.id} is not under {user_folder()}: it began in another folder, or as another user",
            f"Start the remaining tasks as a new mission. `git merge {self.branch}` takes what this one merged.",
        )

    def plan_lock(self) -> AbstractContextManager[None]:
        """The lock for changing the spec. The conductor takes it to start tasks, so none starts during a change."""
        return locks.locked(self.folder / "plan.flock")

    def spec_stamp(self) -> tuple[int, int] | None:
        """A cheap value that differs after each `save`."""
        try:
            status = self._spec_path(self.project.state).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def save(self, spec: MissionSpec) -> None:
        plan = spec.plan()
        path = self._spec_path(self.project.state)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        tasks = [{"id": task.id, "after": task.after} for task in plan.tasks]
        files.replace_json(path, spec._asdict())
        outline = {"goal": plan.goal, "tasks": tasks, "plan_file": spec.plan_file}
        files.replace_json(self.folder / "outline.json", secrets.mask_json(outline))

    def _states(self) -> Iterator[Path]:
        """The project's state folder, and then its former paths if it was moved. A copy has no former paths."""
        yield self.project.state
        conductors = [each for each in self.spawns()[::-1] if each.kind == "mission"]
        former = [Path(each.execution_cwd, ".meridian") for each in conductors if each.execution_cwd]
        former += [Path(as_text(event.get("state"))) for event in self.events("start")]
        yield from (state for state in former if not (state / "missions" / self.id).exists())

    def _spec_path(self, state: Path) -> Path:
        return user_folder_for(state, "missions") / f"{self.id}.json"


def reserve(project: Project) -> Mission:
    """An id that no folder, record or branch has had."""
    project.prepare()
    (project.state / "missions").mkdir(exist_ok=True)
    recorded = (spawn.mission_id or "" for spawn in history.select(project, kind=["mission"]))
    used = [*files.names(project.state / "missions"), *removal.names(project), *recorded]
    numbers = count(max(map(_number, used), default=0) + 1)
    while True:
        mission = Mission(project, f"m{next(numbers)}")
        try:
            mission.folder.mkdir(mode=0o700)
        except FileExistsError:
            continue
        return mission


def every(project: Project) -> list[Mission]:
    """The project's missions, newest first. A folder with no outline and no spawn is only a reserved id."""
    names = sorted(filter(_number, files.names(project.state / "missions")), key=_number, reverse=True)
    missions = (Mission(project, name) for name in names)
    return [each for each in missions if (each.folder / "outline.json").exists() or each.spawns()]


def find(project: Project, mission_id: str | None) -> Mission:
    """The mission with this id; with no id, the one that the caller is part of."""
    wanted, known = mission_id or caller(project)[0], every(project)
    if found := next((each for each in known if wanted in (each.id, "@latest")), None):
        return found
    raise NotFound(
        f"no mission '{one_line(wanted, 40)}' in {project.root}" if wanted else "this is not a mission's task",
        f"Name one: the latest are {', '.join(each.id for each in known[:3])}. See `meridian mission list`."
        if known
        else "There are none yet. Start one with `meridian mission run PLAN.toml`.",
    )


def caller(project: Project) -> tuple[str | None, str | None]:
    """The mission and the task that this process is part of, however deep under the task's spawn."""
    spawn = history.get(project, waiting.caller() or "")
    while spawn and not spawn.mission_id:
        parent = history.get(project, spawn.parent_id or "")
        spawn = parent if parent and parent.number < spawn.number else None
    return (spawn.mission_id, spawn.task_id) if spawn else (None, None)


def _number(name: str) -> int:
    return int(name[1:]) if re.fullmatch(r"m[1-9][0-9]{0,14}", name) else 0
