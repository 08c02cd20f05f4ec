"""Compare a new plan with the one that a mission runs, and put it in its place."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from meridian.config.choices import LEVELS, Level, Sandbox
from meridian.errors import MeridianError
from meridian.mission import plan, state, tasks
from meridian.mission.plan import Task, Where
from meridian.mission.record import Mission, MissionSpec
from meridian.mission.state import State, TaskState
from meridian.shapes import Json, as_objects
from meridian.spawn.running import relay
from meridian.text import one_line
from meridian.verify.checks import SANDBOXED

# A session belongs to one agent and one assignment, so a task that has begun cannot go on once these have changed.
_ASSIGNMENT = ("prompt", "after", "agent", "model", "harness", "race", "skills", "on")
_BUDGET = ("max_cost", "max_tokens")


class Changes(NamedTuple):
    added: list[str]
    changed: dict[str, list[str]]
    """By task, the keys of its own that differ."""
    dropped: list[str]
    keys: list[str]
    """The keys at the top of the plan that differ."""


class Edited(NamedTuple):
    changes: Changes
    replaced: list[str]
    """The tasks that had begun, and now start afresh."""
    warnings: Sequence[str] = ()


def edit(mission: Mission, written: Json, where: Where, path: Path | None, based_on: Json | None) -> Edited:
    """Replace a mission's plan, or refuse and alter nothing. A conductor that is at work follows the new one.

    If the new plan was made from the document `based_on`, the mission must still be running that one.
    """
    plan.parse(written, where)
    with mission.plan_lock():
        former, current = mission.spec(), state.read(mission)
        if based_on not in (None, former.document):
            raise changed_meanwhile(mission)
        if current.live and ("task" not in former.document or former.sync_onto):
            doing = "being brought up to date" if former.sync_onto else "still being planned"
            raise MeridianError(f"{mission.id} is {doing}", f"See `meridian mission show {mission.id}`, and try again.")
        spec = former._replace(document=with_flags_of(former, written), written=plan.top(written))
        changes = compare(former.document, spec.document)
        _require_changeable(current, changes)
        open_tasks = {task.id for task in current.tasks if _is_changeable(task)}.union(changes.added)
        level, warnings = tasks.admit_all(mission.project, spec, spec.plan(), where, only=open_tasks)
        spec = spec._replace(ceiling=_ceiling(former, level), plan_file=str(path) if path else None)
        if current.live:
            _require_same_limits(mission, former, spec, changes)
        replaced = _to_replace(current, former, spec)
        for task in current.tasks:
            if task.id in (*replaced, *changes.dropped):
                mission.log("replaced", task=task.id, spawn_id=task.spawn.id if task.spawn else None)
        mission.save(spec)
        added = [task for task in spec.plan().tasks if task.id in changes.added]
        for proposal in current.proposals:
            if any(_fulfils(task, proposal["id"], proposal["prompt"]) for task in added):
                mission.log("adopted", id=proposal["id"])
    return Edited(changes, replaced, warnings)


def changed_meanwhile(mission: Mission) -> MeridianError:
    return MeridianError(
        f"the plan of {mission.id} has changed since it was shown. Nothing was altered", "Look at the plan again."
    )


def file_difference(mission: Mission) -> str | None:
    """A warning, if the plan's file no longer says what the mission runs."""
    # The warning quotes the file, which an agent in a sandbox could have replaced with a link to a hidden one.
    if relay.is_relayed() or not mission.outline().get("plan_file"):
        return None
    spec = mission.spec()
    if not (spec.plan_file and Path(spec.plan_file).is_file()):
        return None
    opening = f"{spec.plan_file} differs from the plan that {mission.id} runs"
    try:
        written, where = plan.load(Path(spec.plan_file))
        plan.parse(written, where)
    except MeridianError as error:
        return f"{opening}, and is not valid: {error.cause}"
    changes = compare(spec.document, with_flags_of(spec, written))
    if not any(changes):
        return None
    return f"{opening} ({one_line('; '.join(describe(changes)), 400)}). `meridian mission edit {mission.id}` applies it"


def compare(before: Json, after: Json) -> Changes:
    old, new = _tables(before), _tables(after)
    changed = {name: keys for name in new if name in old and (keys := _differing(old[name], new[name]))}
    return Changes(
        added=[name for name in new if name not in old],
        changed=changed,
        dropped=[name for name in old if name not in new],
        keys=_differing(plan.values_of(plan.top(before)), plan.values_of(plan.top(after))),
    )


def describe(changes: Changes) -> list[str]:
    by_label = {
        "added": changes.added,
        "changed": [f"{name} ({', '.join(keys)})" for name, keys in changes.changed.items()],
        "dropped": changes.dropped,
        "changed for the whole mission": changes.keys,
    }
    return [f"{label}: {', '.join(names)}" for label, names in by_label.items() if names]


def with_flags_of(spec: MissionSpec, written: Json) -> Json:
    """A new plan with the mission's flags applied again. A key that the author has changed wins over its flag."""
    running = plan.top(spec.document)
    if spec.written is None:
        flags = {key: value for key, value in running.items() if key not in written}
    else:
        flags = {
            key: value
            for key, value in running.items()
            if value != spec.written.get(key) and (key not in written or written[key] == spec.written.get(key))
        }
        flags.pop("checks", None)
        own = _unmarked(plan.checks_in(spec.written))
        if further := [each for each in _unmarked(plan.checks_in(running)) if each not in own]:
            flags["checks"] = further
    return _marked_as_before(spec.document, plan.amend(written, flags))


def _marked_as_before(former: Json, document: Json) -> Json:
    """The new plan, with the sandbox mark restored on each check that had it in the former plan."""
    confined = {each for table in (former, *as_objects(former.get("task"))) for each in plan.checks_in(table)}

    def marked(table: Json) -> Json:
        checks = [each + SANDBOXED if each + SANDBOXED in confined else each for each in plan.checks_in(table)]
        return table | {"checks": checks} if checks else table

    return marked(document) | {"task": list(map(marked, document["task"]))}


def _unmarked(commands: Sequence[str]) -> list[str]:
    return [each.removesuffix(SANDBOXED) for each in commands]


def _tables(document: Json) -> dict[str, Json]:
    return {values["id"]: values for values in map(plan.values_of, as_objects(document.get("task")))}


def _differing(old: Json, new: Json) -> list[str]:
    """The keys whose values differ. Space around a text is ignored, and an empty list equals a missing one."""

    def plain(value: object) -> object:
        if isinstance(value, str):
            return value.replace("\r\n", "\n").strip()
        return None if value in ([], ()) else value

    return [key for key in old | new if plain(old.get(key)) != plain(new.get(key))]


def _ceiling(former: MissionSpec, needed: Level) -> Sandbox | None:
    """The conductor's permission level after an edit: the former one, raised to `needed` unless a flag set it."""
    if former.sandbox or former.ceiling not in LEVELS:
        return former.ceiling
    return needed if LEVELS.index(needed) > LEVELS.index(former.ceiling) else former.ceiling


def _is_changeable(task: TaskState) -> bool:
    return not (task.on_branch or task.status == "running" or (task.spawn and not task.spawn.done))


def _require_changeable(current: State, changes: Changes) -> None:
    name = current.mission.id
    for task in current.tasks:
        if _is_changeable(task) or task.id not in (*changes.changed, *changes.dropped):
            continue
        change = "drops it" if task.id in changes.dropped else f"changes its {', '.join(changes.changed[task.id])}"
        if task.on_branch:
            raise MeridianError(
                f"task '{task.id}' is merged, and the new plan {change}. Nothing was altered",
                "Leave it as it was, and add a task that comes after it.",
            )
        raise MeridianError(
            f"task '{task.id}' is running, and the new plan {change}. Nothing was altered",
            f"Leave it as it was, or stop it first with `meridian mission cancel {name}`.",
        )


def _require_same_limits(mission: Mission, former: MissionSpec, spec: MissionSpec, changes: Changes) -> None:
    """Refuse a new budget or permission level, since a conductor gets both when it starts."""
    fixed = [key for key in changes.keys if key in _BUDGET]
    if spec.ceiling != former.ceiling:
        fixed.append(f"the highest permission level ({former.ceiling})")
    if fixed:
        raise MeridianError(
            f"{' and '.join(fixed)} cannot change while {mission.id} runs. Nothing was altered",
            f"Run `meridian mission cancel {mission.id}`, edit it, and resume it. Running tasks then go on.",
        )


def _to_replace(current: State, former: MissionSpec, spec: MissionSpec) -> list[str]:
    """The tasks that have begun or failed, and that the edit makes start afresh. A changed default counts too."""
    old, new = ({task.id: _values(task) for task in each.plan().tasks} for each in (former, spec))
    replaced: list[str] = []
    for task in current.tasks:
        has_begun = task.spawn or task.status == "failed"
        if not (has_begun and _is_changeable(task) and task.id in old and task.id in new):
            continue
        keys = _differing(old[task.id], new[task.id])
        would_go_on = task.reason == "blocked" or (not current.live and task.reason in (None, *tasks.INTERRUPTIONS))
        if any(key in _ASSIGNMENT for key in keys) or (keys and not would_go_on):
            replaced.append(task.id)
    return replaced


def _values(task: Task) -> Json:
    return {"prompt": task.prompt, "after": task.after, **task.options}


def _fulfils(task: Task, proposed_id: str, proposed_prompt: str) -> bool:
    return task.id == proposed_id or task.prompt.split() == proposed_prompt.split()
