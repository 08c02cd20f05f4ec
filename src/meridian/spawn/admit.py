"""Turn a request into a plan. All that can be refused is refused here, before anything is recorded."""

import os
from pathlib import Path
from typing import NamedTuple

from meridian import schema
from meridian.catalog import briefing, profiles, work
from meridian.catalog.profiles import Profile
from meridian.config import choices, settings
from meridian.config.sections import checks, defaults, timeouts
from meridian.errors import LimitReached, MeridianError, UsageError
from meridian.harness import base
from meridian.harness.base import Launch
from meridian.process.detach import python
from meridian.process.tree import new_mark
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn import continuation, delegation, lineage, plan, prompt, route
from meridian.spawn.plan import Budget, Checks, Isolation, Limits, Plan, Target
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project
from meridian.text import encode, one_line

_GO_ON = "You were interrupted. Go on with the task from where you stopped."
# Codex takes instructions as one argument, and an argument holds 128 KiB.
_LONGEST_SYSTEM = 100_000


class Admitted(NamedTuple):
    plan: Plan
    prompt: str
    system: str
    record: Json
    """The fields of its `start` event."""
    params: Json
    warnings: list[str]
    handed: delegation.Handed | None = None


def admit(project: Project, request: SpawnRequest, role: Role = Role()) -> Admitted:
    if delegate := delegation.choose(request):
        return _delegated(project, request, role, delegate)
    configured = settings.read(project, defaults.Settings)
    above = lineage.parent(project)
    place = lineage.place(above, role, configured)
    place = place._replace(untrusted=place.untrusted or role.untrusted)
    earlier = continuation.source(project, request)
    if earlier:
        request = continuation.inherit(project, request, earlier)
    request = _with_environment(request)
    profile, targets = _agent(project, request, role, configured)
    _refuse_beyond_parent(request, place, targets)
    resumed = continuation.resume(project, earlier, targets[0], request) if earlier else None
    after = [history.find(project, each).id for each in request.after]
    sources = prompt.sources(project, request.context_from, after)
    work_id = work.slug(request.work) if request.work else work.active(project)
    launch = _launch(project, request, profile, above, configured)._replace(attended=role.attended)
    if resumed:
        launch = launch._replace(
            session=resumed.session, fork=bool(resumed.session and request.fork_from), cwd=str(resumed.cwd)
        )
    mark = new_mark()
    planned = Plan(
        launch=launch,
        targets=targets,
        lineage=place,
        limits=_limits(project, request, configured),
        checks=_checks(project, request, profile, launch, role)._replace(
            sandboxed=place.untrusted or bool(earlier and plan.kept_checks(project, earlier).sandboxed)
        ),
        isolation=_isolation(project, request, role, earlier),
        budgets=_budgets(request, above, mark),
        after=after,
        hand_over=[each.id for each in sources if not each.done],
        env={"MERIDIAN_WORK_ID": work_id, "MERIDIAN_WORK_DIR": str(work.folder(project, work_id))} if work_id else {},
        earlier_usage=resumed.usage if resumed else (),
        add_code=request.context == "auto",
        kind=role.kind,
        mark=mark,
        state=str(project.state),
    )
    paths = [prompt.existing(project, name) for name in request.files]
    task = _task(project, request, role, earlier, launch)
    text = prompt.join(
        *(prompt.hand_over(project, each) for each in sources if each.done), prompt.references(project, paths)
    )
    brief = briefing.compose(project, profile, request.skills) if not role.program else briefing.Briefing("", ())
    is_new_brief = bool(
        earlier and launch.session and (request.skills or (request.agent or earlier.agent) != earlier.agent)
    )
    text, system = _placed(f"{text}\n\n{task}" if text else task, brief.text, targets[0], is_new_brief)
    record = _record(request, role, planned, profile, earlier) | {"work_id": work_id}
    params = _params(request, planned, profile, brief, paths) | {"context_from": [each.id for each in sources]}
    warnings = [*(profile.warnings if profile else ()), *brief.warnings, *_warnings(planned, request)]
    return Admitted(planned, text, system, record, params, list(dict.fromkeys(warnings)))


def _delegated(project: Project, request: SpawnRequest, role: Role, delegate: delegation.Delegate) -> Admitted:
    """The place, level and limits of its first part, with the delegate's program instead of an agent."""
    parts = [admit(project, part, role) for part in delegate.parts]
    first, target = parts[0], Target("meridian", "native", delegate.label, command=python(delegate.program))
    # The idle limit is for the agents. The program is silent while they work.
    limits = first.plan.limits._replace(idle=max(first.plan.limits.idle, Limits().idle))
    return first._replace(
        plan=first.plan._replace(targets=[target], checks=Checks(), isolation=Isolation(), limits=limits),
        system="",
        record=first.record | {"kind": delegate.kind, "model": target.model, "harness": target.harness},
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        handed=delegation.hand(request, role, first.params, first.plan.checks),
    )


def _with_environment(request: SpawnRequest) -> SpawnRequest:
    found = {
        field.name: schema.from_text(field, text, field.arg.env)
        for field in schema.fields(SpawnRequest)
        if field.arg.env and getattr(request, field.name) is None and (text := os.environ.get(field.arg.env))
    }
    if request.model or request.harness:
        found = {name: value for name, value in found.items() if name not in ("model", "harness")}
    return request._replace(**found)


def _agent(
    project: Project, request: SpawnRequest, role: Role, configured: defaults.Settings
) -> tuple[Profile | None, list[Target]]:
    if role.program:
        return None, [
            Target(
                role.kind if role.kind != "child" else "meridian",
                "native",
                request.model or "",
                command=python(role.program),
            )
        ]
    named = request.agent or configured.agent
    profile = profiles.load(project, named or "subagent")
    chosen = (request.model, request.harness) if request.model or request.harness else (profile.model, profile.harness)
    targets = [route.resolve(project, *chosen), *(route.resolve(project, each) for each in request.fallback)]
    # Our default profile tells a vendor's agent how to behave as a spawn. Other programs get the bare task.
    if not named and profile.source == "shipped" and targets[0].adapter not in base.VENDORS:
        return None, targets
    return profile, targets


def _refuse_beyond_parent(request: SpawnRequest, place: plan.Lineage, targets: list[Target]) -> None:
    if place.untrusted and request.passthrough_args:
        raise MeridianError("an agent in a sandbox cannot pass raw arguments to a harness", "Leave out `-- ARGS`.")
    for target in targets:
        lineage.require_sandbox(place, target)


def _launch(
    project: Project,
    request: SpawnRequest,
    profile: Profile | None,
    above: lineage.Parent,
    configured: defaults.Settings,
) -> Launch:
    asked = "yolo" if request.yolo else request.approval
    approval = asked or (profile and profile.approval) or configured.approval
    flag = request.sandbox or ("full-access" if asked == "yolo" else None)
    usual = (profile and profile.sandbox) or ("full-access" if approval == "yolo" else configured.sandbox)
    level = lineage.level(above, choices.level(flag) if flag else None, choices.level(usual))
    if above.plan and above.plan.launch.approval == "confirm" and above.plan.kind != "primary":
        approval = "confirm"
    launch = Launch(
        cwd=str(project.checkout),
        sandbox=level,
        approval="default" if approval == "yolo" and level != "full-access" else approval,
        effort=request.effort or (profile and profile.effort) or configured.effort,
        autocompact=request.autocompact or (profile.autocompact if profile else None),
        context_budget=request.budget,
        vram=request.vram,
        extra_args=request.passthrough_args,
    )
    if not profile:
        return launch
    return launch._replace(tools=profile.tools, disallowed_tools=profile.disallowed_tools, mcp_tools=profile.mcp_tools)


def _limits(project: Project, request: SpawnRequest, configured: defaults.Settings) -> Limits:
    timeout = configured.timeout if request.timeout is None else request.timeout
    idle = configured.idle_timeout if request.idle_timeout is None else request.idle_timeout
    limits = Limits(
        timeout=None if timeout is None else schema.seconds(timeout),
        idle=schema.seconds(idle),
        grace=settings.read(project, timeouts.Settings).kill_grace_minutes * 60,
        repeats=configured.max_retries,
        backoff=configured.retry_backoff_seconds,
    )
    if 0 in (limits.timeout, limits.idle):
        raise UsageError("a time limit of zero would end the spawn at once", "Give a longer one, such as 30m.")
    return limits


def _checks(project: Project, request: SpawnRequest, profile: Profile | None, launch: Launch, role: Role) -> Checks:
    if role.program or role.kind != "child":
        return Checks()
    if any(not command.strip() or "\0" in command for command in request.checks):
        raise UsageError("--check needs a command", 'Such as --check "pytest -q".')
    commands = request.checks or (profile.checks if profile else ())
    # The project's default checks judge changes, so an agent that can make none needs neither them nor trust.
    configured = settings.read(
        project, checks.Settings, without=["commands"] if commands or launch.sandbox == "read-only" else []
    )
    review = request.review or bool(request.reviewer)
    if review:
        from meridian.workspace import git

        git.require(project.checkout, "a review")
        if request.reviewer:
            route.resolve(project, request.reviewer)
    retries = configured.retries if request.retries is None else request.retries
    return Checks(
        commands or configured.commands, schema.seconds(configured.timeout), False, retries, review, request.reviewer
    )


def _isolation(project: Project, request: SpawnRequest, role: Role, earlier: Spawn | None) -> Isolation:
    branch = earlier.branch if earlier else None
    if role.program or not (request.worktree or branch):
        return Isolation()
    from meridian.config.sections import worktree
    from meridian.workspace import git

    git.require(project.checkout, "a worktree")
    configured = settings.read(project, worktree.Settings)
    return Isolation(True, role.base, branch, configured.copy, configured.setup)


def _budgets(request: SpawnRequest, above: lineage.Parent, mark: str) -> list[Budget]:
    budgets = list(above.plan.budgets) if above.plan else []
    if budgets:
        from meridian.spawn.budget import Ledger

        if spent := Ledger(budgets).left().spent:
            raise LimitReached("budget", spent)
    limited = request.max_cost is not None or request.max_tokens is not None
    return budgets + [Budget(mark, request.max_cost, request.max_tokens)] * limited


def _task(project: Project, request: SpawnRequest, role: Role, earlier: Spawn | None, launch: Launch) -> str:
    task = prompt.fill(request.prompt, request.template_vars)
    is_blank = not task.strip()
    if is_blank and role.kind != "primary" and not (earlier and earlier.status != "succeeded"):
        raise UsageError("the prompt is empty", 'Give the task with -p "TEXT", -p - (stdin) or --prompt-file FILE.')
    if earlier and not launch.session and role.kind != "primary":
        return continuation.retell(project, earlier, task.strip() and task)
    return _GO_ON if is_blank and role.kind != "primary" else task


def _placed(text: str, system: str, target: Target, is_new_brief: bool) -> tuple[str, str]:
    """The prompt and the system text, with the instructions moved into the prompt where they would be lost."""
    quirks = base.load(target.adapter).QUIRKS
    if len(encode(system)) > _LONGEST_SYSTEM or (is_new_brief and quirks.system_is_fixed and system):
        text, system = f"{system}\n\n{text}", ""
    if len(text) > quirks.longest_prompt:
        raise MeridianError(
            f"the prompt has {len(text):,} characters, and {target.harness} takes at most {quirks.longest_prompt:,}",
            "Put the bulk in a file and name it with -f.",
        )
    return text, system


def _warnings(planned: Plan, request: SpawnRequest) -> list[str]:
    found = [warning for target in planned.targets for warning in planned.command(target, "").warnings]
    if (request.budget or request.vram) and all(target.adapter != "worker" for target in planned.targets):
        found.append("--budget and --vram apply only to the worker")
    if any(budget.cost is not None for budget in planned.budgets):
        unpriced = (t for t in planned.targets if not t.price and not base.load(t.adapter).QUIRKS.reports_cost)
        found += (f"{t.model} has no known price, so --max-cost cannot count it; use --max-tokens" for t in unpriced)
    return found


def _record(request: SpawnRequest, role: Role, planned: Plan, profile: Profile | None, earlier: Spawn | None) -> Json:
    if request.key is not None and not 0 < len(request.key) <= 200:
        raise UsageError("--key must have from 1 to 200 characters", "Use a short name for the task.")
    launch, target = planned.launch, planned.targets[0]
    return {
        "kind": role.kind,
        "model": target.model,
        "harness": target.harness,
        "agent": profile and profile.name,
        "desc": one_line(request.desc, 200) if request.desc else None,
        "key": request.key,
        "chat_id": os.environ.get("MERIDIAN_CHAT_ID") or "c0",
        "parent_id": planned.lineage.parent_id,
        "root_id": planned.lineage.root_id,
        "continues": earlier and earlier.id,
        "mission_id": role.mission_id,
        "task_id": role.task_id,
        "mark": planned.mark,
        "execution_cwd": launch.cwd,
        "branch": planned.isolation.branch,
        "harness_session_id": None if launch.fork else launch.session,
        "collected": role.kind == "primary" or role.exempt,
    }


def _params(
    request: SpawnRequest, planned: Plan, profile: Profile | None, brief: briefing.Briefing, paths: list[Path]
) -> Json:
    return {
        "agent_path": profile and str(profile.path),
        "skills": [name.strip() for names in request.skills for name in names.split(",") if name.strip()],
        "skill_paths": {skill.name: str(skill.path) for skill in brief.skills},
        "reference_files": list(map(str, paths)),
        "template_vars": dict(request.template_vars),
        "sandbox": planned.launch.sandbox,
        "effort": planned.launch.effort,
        "autocompact": planned.launch.autocompact,
        "budget": request.budget,
        "vram": request.vram,
        "checked": bool(planned.checks.commands or planned.checks.review),
        "after": list(planned.after),
        "forked_from": request.fork_from,
    }
