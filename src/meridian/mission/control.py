"""Start, resume and stop a mission's conductor."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from meridian.errors import MeridianError
from meridian.mission import editing, plan, planner, record, state, tasks
from meridian.mission.branch import Branch
from meridian.mission.plan import Where
from meridian.mission.record import Mission, MissionSpec
from meridian.mission.summary import MissionStatus
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.records.spending import Spent
from meridian.shapes import Json
from meridian.spawn import prompt
from meridian.spawn.admission import lineage
from meridian.spawn.admission.admit import admit
from meridian.spawn.request import Role, SpawnRequest
from meridian.spawn.running import control, reconcile, relay, waiting
from meridian.spawn.starting import launch
from meridian.store import locks
from meridian.store.project import Project
from meridian.text import one_line
from meridian.workspace import git, worktrees

# The configured limits are meant for one agent. Each task and each check has its own.
_NO_LIMIT = "10000h"
_VERDICT_PATIENCE = 20


def examine(project: Project, spec: MissionSpec, where: Where) -> tuple[MissionSpec, list[str]]:
    """Validate a mission before it starts. Returns its completed spec, and warnings of limits that cannot hold."""
    worktrees.require_prefix(git.require(project.root, "a mission"))
    above = lineage.parent(project).plan
    spec = spec._replace(untrusted=relay.is_relayed() or bool(above and above.lineage.untrusted))
    spec = spec._replace(confined=spec.confined or bool(above and above.options.confine))
    if "task" in spec.document:
        level, warnings = tasks.admit_all(project, spec, plan.parse(spec.document, where), where)
        return spec._replace(ceiling=level), warnings
    warnings = admit(project, planner.request(project, spec)).warnings
    if spec.document.keys() & {"model", "checks", "proof"} or spec.sandbox:
        trial = plan.parse(spec.document | {"task": [{"id": "any", "prompt": "A task that is yet to be planned"}]})
        warnings += tasks.admit_all(project, spec, trial, lambda index, key: "the mission's tasks").warnings
    return spec._replace(ceiling=spec.sandbox), list(dict.fromkeys(warnings))


def start(project: Project, spec: MissionSpec, plan_file: Path | None) -> Mission:
    """Create a mission's branch and start its conductor. Pass what `examine` has returned."""
    mission = record.reserve(project)
    Branch(mission).create(plan_file)
    mission.save(spec._replace(plan_file=str(plan_file) if plan_file else None))
    launch.start(project, *_conductor(mission.id, spec, Spent()))
    return mission


def resume(mission: Mission, flags: Json) -> MissionStatus:
    """Start a new conductor, unless one is at work or nothing is left to do. Returns the mission's status."""
    with locks.locked(mission.folder / "resume.flock"):
        current = _settled(mission)
        if current.status == "running":
            _amend_while_running(mission, flags)
        if current.status in ("running", "succeeded"):
            return current.status
        start_conductor(mission, flags)
    return "running"


def start_conductor(mission: Mission, flags: Json) -> None:
    """Start a conductor after the last one has ended. Call it with `resume.flock` held."""
    wait(mission, math.inf)
    Branch(mission).work()
    with mission.plan_lock():
        spec = mission.spec()
        spec = spec._replace(document=plan.amend(spec.document, flags), sync_onto=None)
        request, role = _conductor(mission.id, spec, state.spent(mission))
        mission.save(spec)
    launch.start(mission.project, request, role)


def tell_conductor(mission: Mission) -> bool:
    """Make a running conductor read its tasks again. Returns whether a conductor is running."""
    with mission.plan_lock():
        mission.save(mission.spec())
        return is_conducted(mission)


def is_conducted(mission: Mission) -> bool:
    """Whether a conductor is at work, and will still notice a change of the mission's spec."""
    latest = reconcile.current(
        mission.project, history.select(mission.project, 1, mission_id=[mission.id], kind=["mission"])
    )
    if not latest or latest[0].done:
        return False
    return all(event.get("conductor") != latest[0].id for event in mission.events("closed"))


def edit(
    mission: Mission, written: Json, where: Where, path: Path | None, based_on: Json | None = None
) -> editing.Edited:
    """Replace the plan. A mission that is running goes on with the new one, and one that has stopped stays so."""
    require_outsider(mission, "edit the plan of")
    if relay.is_relayed() and not mission.spec().untrusted:
        raise MeridianError(
            f"the checks of {mission.id} run outside any sandbox, so an agent in one cannot edit its plan",
            "Report the change that it needs.",
        )
    with locks.locked(mission.folder / "resume.flock"):
        was_running = _settled(mission).live and is_conducted(mission)
        if was_running:
            control.require_descendant(mission.project, state.past(mission).conductors[-1])
        else:
            wait(mission, math.inf)
        edited = editing.edit(mission, written, where, path, based_on)
        # Its conductor may have run out of work a moment before the new plan was saved.
        if was_running and (edited.changes.added or edited.replaced) and not is_conducted(mission):
            start_conductor(mission, {})
    return edited


def require_outsider(mission: Mission, doing: str) -> None:
    """Raise an error if the caller is one of the mission's own tasks. `doing` names the refused action."""
    if record.caller(mission.project)[0] == mission.id:
        raise MeridianError(
            f"a task cannot {doing} its own mission", 'Use `meridian mission propose "TASK"`, or `meridian ask`.'
        )


def _amend_while_running(mission: Mission, flags: Json) -> None:
    """Apply `--wait-quota` to the tasks to come. No other flag of `resume` applies while a conductor is at work."""
    if "wait_quota" in flags:
        with mission.plan_lock():
            spec = mission.spec()
            mission.save(spec._replace(document=plan.amend(spec.document, {"wait_quota": flags["wait_quota"]})))


def sync(mission: Mission) -> None:
    """Start a conductor that brings the mission's work onto what the caller sees."""
    from meridian.spawn import sync as syncs

    with locks.locked(mission.folder / "resume.flock"):
        if _settled(mission).live:
            raise MeridianError(f"{mission.id} is still running", f"Run `meridian mission wait {mission.id}` first.")
        wait(mission, 0)
        Branch(mission).work()
        spec = mission.spec()._replace(sync_onto=syncs.base(mission.project, mission.branch))
        request, role = _conductor(mission.id, spec, state.spent(mission))
        mission.save(spec)
        mission.log("sync", conductor=launch.start(mission.project, request, role).spawn.id)


def cancel(mission: Mission) -> None:
    """Stop the conductor, so that it starts nothing more, and then every task, also those of earlier conductors."""
    project = mission.project
    for is_conductor in (True, False):
        live = [each for each in mission.spawns() if not each.done and (each.kind == "mission") == is_conductor]
        for spawn in live:
            control.require_descendant(project, spawn)
            control.ask_to_stop(project, spawn)
        for spawn in live:
            control.cancel(project, spawn)


def wait(mission: Mission, timeout: float, tick: Callable[[list[Spawn]], None] | None = None) -> None:
    """Wait until the conductor has ended, and the tasks that it cancelled have recorded what they spent."""
    project = mission.project
    waiting.wait(project, [each for each in mission.spawns() if each.kind == "mission"], timeout, tick=tick)
    stopping = [each for each in mission.spawns() if not each.done and Folder.of(project, each.id).cancel.exists()]
    waiting.wait(project, stopping, _VERDICT_PATIENCE)


def _settled(mission: Mission) -> state.State:
    """The mission's state. If its conductor has died, this first waits for a supervisor to record that."""
    deadline = time.monotonic() + _VERDICT_PATIENCE
    while (current := state.read(mission)).conductor and current.live and time.monotonic() < deadline:
        if _is_at_work(mission.project, current.conductor):
            break
        waiting.wait(mission.project, [current.conductor], 0.2)
    return current


def _is_at_work(project: Project, conductor: Spawn) -> bool:
    return locks.is_held(Folder.of(project, conductor.id).harness_lock)


def _conductor(mission_id: str, spec: MissionSpec, spent: Spent) -> tuple[SpawnRequest, Role]:
    """The request and the role of a conductor, whose budget is what the mission has left."""
    left: Json = {}
    for key, used in (("max_cost", spent.cost or 0), ("max_tokens", spent.tokens)):
        if (limit := spec.document.get(key)) is not None:
            if used >= limit:
                flag = f"--{key.replace('_', '-')}"
                raise MeridianError(
                    f"{mission_id} has used {used:g} of its {flag} of {limit:g}",
                    f"Give a higher total: `meridian mission resume {mission_id} {flag} N`.",
                )
            left[key] = limit - used
    request = SpawnRequest(
        prompt.join(spec.document.get("goal"), f"Mission {mission_id}"),
        model="conductor",
        desc=one_line(f"{mission_id} {spec.document.get('goal', '')}"),
        sandbox=spec.ceiling,
        timeout=_NO_LIMIT if spec.timeout is None else spec.timeout,
        idle_timeout=_NO_LIMIT,
        **left,
    )
    return request, Role(
        kind="mission", program="conductor", untrusted=spec.untrusted, confined=spec.confined, mission_id=mission_id
    )
