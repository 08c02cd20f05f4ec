"""Start a mission."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, NotRequired, TypedDict

from meridian import notice
from meridian.config.choices import ProofLevel, Sandbox
from meridian.errors import UsageError
from meridian.ops._operation import operation
from meridian.schema import Arg, Duration, seconds
from meridian.shapes import Json
from meridian.spawn import prompt
from meridian.spawn.running import relay
from meridian.store.project import Project

if TYPE_CHECKING:
    from meridian.mission.record import MissionSpec


class PlanKeys(NamedTuple):
    """Flags that stand for the keys at the top of a plan."""

    goal: Annotated[str | None, Arg("A goal for the planner, instead of a plan", "-p --prompt --goal", stdin=True)] = (
        None
    )
    model: Annotated[str | None, Arg("The model of the planner, and of tasks that name none", "-m --model")] = None
    checks: Annotated[Sequence[str], Arg("A further command that each merged result must pass", "--check")] = ()
    parallel: Annotated[int | None, Arg("How many tasks are under way at once; 4 by default", low=1)] = None
    max_cost: Annotated[float | None, Arg("The budget in USD for the whole mission", low=0.000001)] = None
    max_tokens: Annotated[int | None, Arg("The budget in tokens for the whole mission", low=1)] = None
    wait_quota: Annotated[Duration | None, Arg("Let the planner and each task wait up to this long for a quota")] = None
    proof: Annotated[ProofLevel | None, Arg("The --proof of tasks that set none")] = None


class StartedMission(TypedDict):
    mission_id: str
    status: Literal["running"]
    branch: str
    warning: NotRequired[str]


class PlannedTask(TypedDict):
    id: str
    after: list[str]


class PlannedMission(TypedDict):
    """A plan that was checked and not started. `plan` is its TOML."""

    status: Literal["planned"]
    plan: str
    plan_path: str | None
    tasks: list[PlannedTask]
    warning: NotRequired[str]


def _text(result: StartedMission | PlannedMission) -> str:
    if result["status"] != "planned":
        return json.dumps(result)
    if "warning" in result:
        notice.warn(result["warning"])
    return result["plan"]


@operation("mission run", text=_text, tool="mission_run", relayed=True)
def run(
    project: Project,
    keys: PlanKeys,
    plan_file: Annotated[str | None, Arg("A plan, in TOML", positional=True)] = None,
    plan: Annotated[Json | None, Arg("A plan as an object: goal, checks, task: [{id, prompt, after}]", "-")] = None,
    plan_only: Annotated[bool, Arg("Check the plan and print it; start no task")] = False,
    planner: Annotated[str | None, Arg("The planner's model, if not that of the tasks")] = None,
    sandbox: Annotated[Sandbox | None, Arg("The permission level of every task")] = None,
    timeout: Annotated[Duration | None, Arg("The time limit of the whole mission")] = None,
    issue: Annotated[
        str | None, Arg("Take the goal from this issue, by number or address", shown="N", or_number=True)
    ] = None,
) -> StartedMission | PlannedMission:
    """Run a plan's tasks in parallel, and merge each on the mission's branch once it passes. Returns at once.

    `meridian mission wait ID` then gives the report, and `meridian mission merge ID` brings the work to your checkout.
    """
    from meridian.mission import control
    from meridian.mission import plan as plans
    from meridian.mission.record import MissionSpec
    from meridian.ops import _plans
    from meridian.process import sandbox as os_sandbox

    flags = {key: value for key, value in keys._asdict().items() if value}
    has_plan = plan_file is not None or plan is not None
    has_goal = bool(keys.goal and keys.goal.strip()) or (issue is not None and not has_plan)
    if has_plan == has_goal:
        raise UsageError("give either a plan or a goal", 'Run `meridian mission run PLAN.toml`, or use -p "GOAL".')
    if timeout is not None and not seconds(timeout):
        raise UsageError("a time limit of zero would end the mission at once", "Give a longer one, such as 2h.")
    given = _plans.read(project, plan_file, plan) or _plans.GivenPlan({})
    written, where, path = given
    document = plans.amend(written, flags)
    if relay.needed():
        source = flags | given.for_relay() if has_plan else flags
        options = {"plan_only": plan_only, "planner": planner, "sandbox": sandbox, "timeout": timeout, "issue": issue}
        return relay.ask(project, "mission run", source | options)
    spec = MissionSpec(document, planner, sandbox, timeout=timeout, written=plans.top(written))
    if issue is not None:
        from meridian.spawn import issues

        quoted = issues.read(project, issue)
        goal = prompt.join(quoted.task, document.get("goal"))
        spec = spec._replace(document=document | {"goal": goal}, issue=str(quoted.number))
    spec, warnings = control.examine(project, spec, where)
    if not (plan_only or "task" in document or sandbox == "full-access" or os_sandbox.available()):
        warnings.append("there is no OS sandbox here, so the planner's checks run as you; --plan-only shows them first")
    result: StartedMission | PlannedMission
    if plan_only:
        result = _plan_only(project, spec, path)
    else:
        mission = control.start(project, spec, path)
        result = {"mission_id": mission.id, "status": "running", "branch": mission.branch}
    if warnings:
        result["warning"] = "; ".join(warnings)
    return result


def _plan_only(project: Project, spec: "MissionSpec", path: Path | None) -> PlannedMission:
    from meridian.mission import plan, planner

    document, heading = spec.document, ""
    if "task" not in document:
        document, path = planner.write(project, spec)
        heading = f"# To start it: meridian mission run {path}\n"
    tasks: list[PlannedTask] = [{"id": task.id, "after": list(task.after)} for task in plan.parse(document).tasks]
    return {
        "status": "planned",
        "plan": heading + plan.to_toml(document),
        "plan_path": str(path) if path else None,
        "tasks": tasks,
    }
