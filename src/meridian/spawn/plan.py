"""What a supervisor runs and enforces.

An agent can write the project's `.meridian/`, so all this is kept under the user's home, and believed only from there.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from meridian.config.choices import Sandboxing
from meridian.config.spawn_options import SpawnRequest
from meridian.harness import base
from meridian.harness.base import Command, Launch
from meridian.process.programs import in_sandbox
from meridian.records.spawn import Kind, Spawn
from meridian.records.usage import Usage
from meridian.shapes import Json, as_list, as_number
from meridian.store import codec, files
from meridian.store.journal import Journal
from meridian.store.project import Project, user_folder

# A spawn with only these options leaves no file in `kept/`.
_ORDINARY = {"sandbox": "workspace-write", "approval": "default"}


class Target(NamedTuple):
    """A model, and the way to run it."""

    harness: str
    adapter: str
    """The module in `meridian.harness`."""
    model: str
    """As the record shows it."""
    harness_model: str = ""
    """As the harness is told it."""
    command: Sequence[str] = ()
    fails_on: str = ""
    pool: str = ""
    slots: int | None = None
    price: Sequence[float] | None = None
    prices: Mapping[str, Sequence[float]] = {}
    """The prices of all models, for a harness that may pick others and says which."""


class Budget(NamedTuple):
    process_tag: str
    """Identifies the spawn that set it."""
    cost: float | None
    tokens: int | None


class Lineage(NamedTuple):
    """A spawn's place in its tree, and the limits that it hands down."""

    parent_id: str | None = None
    root_id: str | None = None
    depth: int = 1
    max_depth: int = 3
    max_tree_size: int = 50
    ancestors: Sequence[str] = ()
    """Their process tags."""
    untrusted: bool = False
    """An agent in a sandbox asked for it or for an ancestor, so commands that come with it run in a sandbox too."""
    needs_os_sandbox: bool = False
    exempt: bool = False
    """It takes no room in a tree."""
    subagents: Sequence[str] | None = None
    """The only profiles that its children may have; None for any."""


class Limits(NamedTuple):
    """The limits on a spawn's time, in seconds, and on repeating a run that met an outage."""

    timeout: float | None = None
    idle: float = 1200
    grace: float = 2
    repeats: int = 0
    backoff: float = 0


class Checks(NamedTuple):
    """What a spawn's work must pass."""

    commands: Sequence[str] = ()
    limit: float = 600
    sandboxed: Sandboxing = False
    retries: int = 0
    review: bool = False
    reviewer: str | None = None
    terms: Mapping[str, Any] = {}
    """What the review judges by, as it stood before the agent could change it."""
    hidden: Sequence[str] = ()
    """Commands that the agent is not shown."""
    examiner: str | None = None
    retries_need_change: bool = False
    """Whether a failure is final if the agent has changed no file."""
    grades_all: bool = False
    """Whether every check may run again to be graded, and not only a known test runner in a worktree."""

    @property
    def is_empty(self) -> bool:
        return not (self.commands or self.hidden or self.review)


class Isolation(NamedTuple):
    """Whether a spawn gets a worktree, and how that is made."""

    wanted: bool = False
    base: str | None = None
    branch: str | None = None
    """The branch of an earlier spawn, to return to."""
    copy: Sequence[str] = ()
    setup: Sequence[str] = ()
    named: Sequence[str] = ()
    """Files that the prompt names. Any that git does not bring is copied in."""
    sync_onto: str | None = None
    """The commit that the earlier spawn's work is first moved onto."""
    replaced_by: str | None = None
    """A commit on top of `base` that takes the place of the earlier spawn's work."""
    conflicts: Sequence[str] = ()
    """The files that are in conflict in that commit."""


class Notices(NamedTuple):
    """The hooks and the tracing endpoint that are told how a spawn goes."""

    hooks: Mapping[str, Sequence[str]] = {}
    hook_limit: float = 30
    trace_to: str = ""
    trace_content: bool = False


class SpawnPlan(NamedTuple):
    launch: Launch
    targets: Sequence[Target]
    """The model, then its fallbacks."""
    options: SpawnRequest = SpawnRequest()
    """Every option but the prompt, with its final value. In a plan that 0.1.0 stored, all have their defaults."""
    lineage: Lineage = Lineage()
    limits: Limits = Limits()
    checks: Checks = Checks()
    isolation: Isolation = Isolation()
    notices: Notices = Notices()
    budgets: Sequence[Budget] = ()
    after: Sequence[str] = ()
    hand_over: Sequence[str] = ()
    """Those of `after` whose reports go into the prompt once they exist."""
    env: Mapping[str, str] = {}
    earlier_usage: Usage = Usage()
    """The totals of the session that it resumes."""
    add_code: bool = False
    remote: Mapping[str, Any] = {}
    """For a spawn that runs on a node: the fields of its `spawn.starting.remote.Placement`."""
    kind: Kind = "child"
    mission_id: str | None = None
    process_tag: str = ""
    spawn_id: str = ""
    state: str = ""
    sealed: bool = False
    """It is an examiner, whose tests and transcript are moved out of the project when it ends."""
    withheld: Sequence[str] = ()
    """The variables that none of its supervisors gets, and so neither its agent nor its checks."""
    sandbox: Mapping[str, Any] = {}
    """If it is confined: the `[sandbox]` settings."""

    @property
    def is_attached(self) -> bool:
        """Whether it is a task that a person has taken over with `spawn attach`."""
        return self.kind == "child" and self.launch.attended

    def command(self, target: Target, system: str, **changes: Any) -> Command:
        """What to run for one turn. `changes` are fields of its `Launch`."""
        private, budget = Private.of(self.process_tag), self.budgets[-1] if self.budgets else Budget("", None, None)
        harness = base.load(target.adapter)
        system = system if harness.QUIRKS.system_prompt else ""
        launch = self.launch._replace(
            model=target.harness_model,
            command=target.command,
            system=system,
            system_file=str(private.system) if system else "",
            prompt_file=str(private.prompt),
            own_words_file=str(private.own_words) if private.own_words.exists() else "",
            checks=self.checks.commands,
            max_cost=budget.cost,
            max_tokens=budget.tokens,
        )
        if target != self.targets[0]:
            launch = launch._replace(session=None, fork=False, extra_args=())
        return harness.command(launch._replace(**changes))

    def harness_warnings(self) -> list[str]:
        """A warning for each setting that one of its harnesses cannot apply."""
        return [warning for target in self.targets for warning in self.command(target, "").warnings]


class Private(NamedTuple):
    """A live spawn's folder under the user's home. It is removed with the verdict."""

    path: Path

    @staticmethod
    def of(process_tag: str) -> "Private":
        return Private(user_folder() / "run" / process_tag)

    @property
    def prompt(self) -> Path:
        return self.path / "prompt.md"

    @property
    def own_words(self) -> Path:
        """The part of the prompt that the caller gave. It is absent if that is the whole prompt."""
        return self.path / "own-words.md"

    @property
    def system(self) -> Path:
        return self.path / "system.md"

    @property
    def memo(self) -> Journal:
        """What one supervisor leaves for the next."""
        return Journal(self.path / "memo.jsonl")

    @property
    def messages(self) -> Journal:
        return Journal(self.path / "inbox.jsonl")

    def input(self, turn: int) -> Path:
        """It exists while that turn's harness can take messages."""
        return self.path / f"input-{turn}.jsonl"

    def save(self, plan: SpawnPlan) -> None:
        files.replace(self.path / "plan.json", json.dumps(_to_json(plan)))

    def load(self) -> SpawnPlan | None:
        stored = _read_if_shown(self.path / "plan.json")
        if not stored:
            return None
        for record in (stored, *stored["budgets"]):
            if "mark" in record:  # As 0.1.0 named it.
                record["process_tag"] = record.pop("mark")
        single = {
            "launch": Launch,
            "options": SpawnRequest,
            "lineage": Lineage,
            "limits": Limits,
            "checks": Checks,
            "isolation": Isolation,
            "notices": Notices,
        }
        stored |= {name: record(**stored.get(name, {})) for name, record in single.items()}
        stored["targets"] = [Target(**each) for each in stored["targets"]]
        stored["budgets"] = [Budget(**each) for each in stored["budgets"]]
        stored["earlier_usage"] = codec.decode(Usage, stored.get("earlier_usage", {}))
        return SpawnPlan(**stored)

    def remove(self) -> None:
        files.remove_folder(self.path)


def is_tag(text: str | None) -> bool:
    return re.fullmatch(r"[0-9a-f]{16}", text or "") is not None


def of(project: Project, spawn_id: str, process_tag: str | None) -> SpawnPlan | None:
    """The plan of a live spawn. A copy of the project, or a forged process tag, gets none."""
    plan = Private.of(process_tag).load() if process_tag and is_tag(process_tag) else None
    return plan if plan and plan.spawn_id == spawn_id and _is_state_of(project, plan.state, spawn_id) else None


def _is_state_of(project: Project, state: str, spawn_id: str) -> bool:
    """Whether a spawn that began in the folder `state` is this project's: it is the same folder, or was moved here."""
    try:
        return state == str(project.state) or project.folder(spawn_id).samefile(Path(state, "spawns", spawn_id))
    except OSError:
        return project.folder(spawn_id).exists() and not os.path.lexists(Path(state, "spawns", spawn_id))


def keep(plan: SpawnPlan) -> None:
    """Store for good what `--continue` and `merge` must not take from files that an agent can write."""
    options = plan.options.select(lambda scope: scope.inherit == "home")
    if plan.withheld:
        options["withheld"] = plan.withheld
    if options == _ORDINARY and not plan.checks.sandboxed:
        return
    keep_also(plan, plan.checks._replace(terms={})._asdict() | options)


def keep_also(plan: SpawnPlan, values: Json) -> None:
    """Add to what is kept for a spawn."""
    path = user_folder() / "kept" / f"{plan.process_tag}.json"
    path.parent.mkdir(mode=0o700, exist_ok=True)
    files.replace_json(path, files.read_json(path) | {"of": [plan.spawn_id, plan.state]} | values)


def kept(project: Project, spawn: Spawn) -> Json:
    """What `keep` stored for a spawn; empty if there is nothing."""
    found = _read_if_shown(user_folder() / "kept" / f"{spawn.process_tag}.json") if is_tag(spawn.process_tag) else {}
    spawn_id, state = found.get("of", ("", ""))
    return found if spawn_id == spawn.id and _is_state_of(project, state, spawn.id) else {}


def kept_checks(project: Project, spawn: Spawn) -> Checks:
    found = kept(project, spawn)
    return Checks(
        commands=as_list(found.get("commands")),
        limit=as_number(found.get("limit")) or 600,
        sandboxed=found.get("sandboxed") or False,
        hidden=as_list(found.get("hidden")),
    )


def _read_if_shown(path: Path) -> Json:
    """A file's object; empty if there is none, or if the sandbox that this process is in hides it."""
    try:
        return files.read_json(path)
    except PermissionError:
        if in_sandbox():
            return {}
        raise


def _to_json(plan: SpawnPlan) -> Json:
    """Records as objects, so that a plan stays readable when a later version adds a field."""
    stored = {name: value._asdict() if hasattr(value, "_asdict") else value for name, value in plan._asdict().items()}
    stored["options"] = plan.options.arguments()
    return stored | {name: [each._asdict() for each in stored[name]] for name in ("targets", "budgets")}
