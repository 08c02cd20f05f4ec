"""Settle each part of a plan. A flag wins over the environment, that over the profile, and that over config."""

import os

from meridian import schema
from meridian.catalog import profiles
from meridian.catalog.profiles import Profile
from meridian.config import choices, settings
from meridian.config.sections import checks as check_settings
from meridian.config.sections import defaults, timeouts
from meridian.errors import LimitReached, MeridianError, UsageError, missing_extra
from meridian.harness import base
from meridian.harness.base import Launch
from meridian.process.detach import python
from meridian.records.spawn import Spawn
from meridian.spawn import lineage, prompt, route
from meridian.spawn.plan import Budget, Checks, Isolation, Limits, Notices, Target
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project


def with_environment(request: SpawnRequest) -> SpawnRequest:
    found = {
        field.name: schema.from_text(field, text, field.arg.env)
        for field in schema.fields(SpawnRequest)
        if field.arg.env and getattr(request, field.name) is None and (text := os.environ.get(field.arg.env))
    }
    if request.model or request.harness:
        found = {name: value for name, value in found.items() if name not in ("model", "harness")}
    return request._replace(**found)


def agent(
    project: Project, request: SpawnRequest, role: Role, configured: defaults.Settings
) -> tuple[Profile | None, list[Target]]:
    if role.program:
        name = "meridian" if role.kind == "child" else role.kind
        return None, [Target(name, "native", request.model or "", command=python(role.program))]
    named = request.agent or configured.agent
    profile = profiles.load(project, named or "subagent")
    chosen = (request.model, request.harness) if request.model or request.harness else (profile.model, profile.harness)
    if not request.on:
        targets = [route.resolve(project, *chosen, role.command)]
        targets += (route.resolve(project, each) for each in request.fallback)
    else:
        from meridian.spawn import remote

        targets = [remote.target(project, chosen[0], chosen[1], configured)]
    # Our default profile tells a vendor's agent how to behave as a spawn. Other programs get the bare task.
    if not named and profile.source == "shipped" and targets[0].adapter not in base.VENDORS:
        return None, targets
    return profile, targets


def launch(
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
    if above.plan and above.plan.launch.approval == "confirm" and above.plan.kind not in ("primary", "chat"):
        approval = "confirm"
    chosen = Launch(
        cwd=str(project.checkout),
        sandbox=level,
        approval="default" if approval == "yolo" and level != "full-access" else approval,
        effort=request.effort or (profile and profile.effort) or configured.effort,
        autocompact=request.autocompact or (profile.autocompact if profile else None),
        context_budget=request.budget,
        vram=request.vram,
        max_steps=request.max_steps,
        extra_args=request.passthrough_args,
    )
    if not profile:
        return chosen
    return chosen._replace(tools=profile.tools, disallowed_tools=profile.disallowed_tools, mcp_tools=profile.mcp_tools)


def limits(project: Project, request: SpawnRequest, configured: defaults.Settings) -> Limits:
    timeout = configured.timeout if request.timeout is None else request.timeout
    idle = configured.idle_timeout if request.idle_timeout is None else request.idle_timeout
    chosen = Limits(
        timeout=None if timeout is None else schema.seconds(timeout),
        idle=schema.seconds(idle),
        grace=settings.read(project, timeouts.Settings).kill_grace_minutes * 60,
        repeats=configured.max_retries,
        backoff=configured.retry_backoff_seconds,
    )
    if 0 in (chosen.timeout, chosen.idle):
        raise UsageError(
            "a time limit of zero would end the spawn at once",
            "Give a longer --timeout or --idle-timeout, such as 30m, or reset that key in [defaults].",
        )
    return chosen


def checks(project: Project, request: SpawnRequest, profile: Profile | None, level: str, role: Role) -> Checks:
    if role.program or role.kind != "child":
        return Checks()
    if any(not command.strip() for command in request.checks):
        raise UsageError("--check needs a command", 'Such as --check "pytest -q".')
    commands = request.checks or (profile.checks if profile else ())
    # The project's default checks judge changes, so an agent that can make none needs neither them nor trust.
    configured = settings.read(
        project, check_settings.Settings, without=["commands"] if commands or level == "read-only" else []
    )
    retries = configured.retries if request.retries is None else request.retries
    chosen = Checks(commands or configured.commands, schema.seconds(configured.timeout), retries=retries)
    if not (request.review or request.reviewer):
        return chosen
    from meridian.spawn import review_terms
    from meridian.workspace import git

    git.require(project.checkout, "a review")
    if request.reviewer and not request.on:
        route.resolve(project, request.reviewer)
    return chosen._replace(review=True, reviewer=request.reviewer, terms=review_terms.read(project))


def isolation(project: Project, request: SpawnRequest, role: Role, earlier: Spawn | None) -> Isolation:
    branch = earlier.branch if earlier else None
    if role.program or not (request.worktree or request.on or branch):
        return Isolation()
    import glob

    from meridian.config.sections import worktree
    from meridian.workspace import git

    git.require(project.checkout, "a worktree")
    configured = settings.read(project, worktree.Settings)
    # The prompt names these by relative paths, and git would not bring one that it ignores. A node gets them otherwise.
    named = () if request.on else (prompt.existing(project, name) for name in request.files)
    inside = (
        path.relative_to(project.checkout) for path in named if path.is_file() and path.is_relative_to(project.checkout)
    )
    return Isolation(
        True, role.base, branch, (*configured.copy, *(glob.escape(str(path)) for path in inside)), configured.setup
    )


def budgets(request: SpawnRequest, above: lineage.Parent, mark: str) -> list[Budget]:
    inherited = list(above.plan.budgets) if above.plan else []
    if inherited:
        from meridian.spawn.budget import Ledger

        if spent := Ledger(inherited).left().spent:
            raise LimitReached("budget", spent)
    limited = request.max_cost is not None or request.max_tokens is not None
    return inherited + [Budget(mark, request.max_cost, request.max_tokens)] * limited


def notices(project: Project) -> Notices:
    """Their sections are not even loaded unless they are configured."""
    configured, chosen = {value.keys[0] for value in settings.stored(project)}, Notices()
    if "hooks" in configured:
        from meridian.config.sections import hooks

        limit = settings.read(project, timeouts.Settings).guardrail_minutes * 60
        chosen = Notices(settings.read(project, hooks.Settings)._asdict(), limit)
    if "tracing" in configured or os.environ.get("MERIDIAN_TRACING_ENDPOINT"):
        from importlib.util import find_spec

        from meridian.config.sections import tracing

        endpoint, content = settings.read(project, tracing.Settings)
        if endpoint and not endpoint.startswith(("http://", "https://")):
            raise MeridianError("tracing.endpoint is not an HTTP address", "Write it as http://localhost:4318.")
        if endpoint and not all(find_spec(f"opentelemetry{name}") for name in ("", ".sdk", ".exporter")):
            raise missing_extra("tracing", "tracing.endpoint")
        chosen = chosen._replace(trace_to=endpoint, trace_content=content)
    return chosen
