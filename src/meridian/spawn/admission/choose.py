"""The second stage of admission: look up every name in the options, and choose each part of the plan."""

import os
from pathlib import Path
from typing import NamedTuple

from meridian import schema, secrets, work
from meridian.catalog import briefing
from meridian.catalog.briefing import Briefing
from meridian.catalog.profiles import Profile
from meridian.config import choices, settings
from meridian.config.choices import Approval, Level
from meridian.config.sections import defaults, timeouts
from meridian.config.spawn_options import concerning
from meridian.errors import LimitReached, MeridianError, UsageError, missing_extra
from meridian.harness import base
from meridian.harness.base import Launch
from meridian.process import entry_points
from meridian.process.tree import new_tag
from meridian.records import history
from meridian.records.folder import Folder
from meridian.records.spawn import Spawn
from meridian.records.usage import Usage
from meridian.spawn import prompt
from meridian.spawn.admission import checking, lineage, route
from meridian.spawn.admission.gather import Gathered
from meridian.spawn.plan import (
    Budget,
    Checks,
    Isolation,
    Limits,
    Notices,
    SpawnPlan,
    Target,
    kept,
)
from meridian.spawn.request import Role, SpawnRequest
from meridian.store import files
from meridian.store.project import Project


class Resolved(NamedTuple):
    """A plan in which every name stands for something that exists, and the material for its prompt."""

    plan: SpawnPlan
    role: Role
    earlier: Spawn | None
    profile: Profile | None
    """None if the agent gets no profile."""
    briefing: Briefing
    template: str
    """The prompt as the caller wrote it."""
    files: list[Path]
    """The files named with `-f`."""
    sources: list[Spawn]
    """The spawns named with `--from`."""
    asks_to_confine: bool = False
    """Whether `--confine` was given, as against taken from config."""

    @property
    def task(self) -> str:
        return prompt.fill(self.template, self.plan.options.template_vars)


def resolve(project: Project, gathered: Gathered) -> Resolved:
    options, role, earlier = gathered.options, gathered.role, gathered.earlier
    parent = lineage.parent(project)
    place = lineage.place(parent, role, gathered.configured)
    with concerning("agent"):
        place = place._replace(subagents=lineage.subagents(project, parent, role, gathered.profile))
    with concerning("task_dir"):
        options = options._replace(task_dir=_task_folder(project, gathered, parent))
    options = options._replace(files=[str(prompt.existing(project, name, options.task_dir)) for name in options.files])
    gathered = gathered._replace(options=options)
    targets = _targets(project, gathered)
    profile = _profile(gathered, targets[0])
    level, approval = _permissions(options, profile, parent, gathered.configured)
    launch = _launch(project, options, profile)._replace(sandbox=level, approval=approval, attended=role.attended)
    launch, earlier_usage = _resumed(project, gathered, launch, targets[0])
    confine = _confine(gathered, parent, level)
    # A person's terminal cannot be put in the sandbox, and our own programs only start other spawns.
    is_at_terminal = role.kind == "child" and role.attended
    launch = launch._replace(confined=bool(confine) and not (role.program or is_at_terminal))
    sandboxed = checking.sandboxing(project, gathered, place, parent, bool(confine), level)
    checks = checking.choose(project, gathered, level, sandboxed)
    after = [history.find(project, reference).id for reference in dict.fromkeys(options.after)]
    sources = prompt.sources(project, options.context_from, after)
    files = [Path(name) for name in options.files]
    process_tag = new_tag()
    plan = SpawnPlan(
        launch=launch,
        targets=targets,
        options=_as_chosen(options, level, approval, checks, files)._replace(confine=confine),
        lineage=place,
        limits=_limits(project, options, gathered.configured),
        checks=checks,
        isolation=isolation(project, options, role, earlier),
        notices=_notices(project),
        budgets=_budgets(options, parent, process_tag),
        after=after,
        hand_over=[source.id for source in sources if not prompt.can_hand_over(source)],
        env=_work_variables(project, options),
        earlier_usage=earlier_usage,
        add_code=options.context == "auto",
        kind=role.kind,
        mission_id=role.mission_id,
        process_tag=process_tag,
        state=str(project.state),
        sealed=role.sealed,
        withheld=_withheld(project, parent, earlier),
    )
    if confine and not options.on:
        from meridian.spawn.admission import confining

        plan = confining.with_settings(project, plan)
    if options.on:
        from meridian.spawn.starting import remote

        plan = remote.place(project, plan, has_profile=profile is not None)
    with concerning("skills"):
        instructions = Briefing("", ()) if role.program else briefing.compose(project, profile, options.skills)
    return Resolved(plan, role, earlier, profile, instructions, options.prompt, files, sources, bool(options.confine))


def _task_folder(project: Project, gathered: Gathered, parent: lineage.Parent) -> str | None:
    """The folder to work in, if it is not the caller's checkout."""
    options, role, earlier = gathered.options, gathered.role, gathered.earlier
    if earlier and gathered.asked.task_dir and os.path.realpath(gathered.asked.task_dir) != earlier.execution_cwd:
        raise UsageError(
            f"the session of {earlier.id} is tied to {earlier.execution_cwd}",
            f"Use --from {earlier.id} with --task-dir.",
        )
    if role.program or role.exempt or role.in_place or role.mission_id or (earlier and earlier.branch):
        return options.task_dir if role.entrant else None
    named = options.task_dir
    if not (named or earlier) and role.kind != "chat":
        named = _usual_task_folder(project, options, parent)
    if not named:
        return None
    from meridian.spawn.admission import task_folder

    advice = "Correct --task-dir." if options.task_dir else "Set another with `meridian work task-dir DIR`, or --clear."
    folder = task_folder.existing(project, named, f"Use --from {earlier.id} instead." if earlier else advice)
    task_folder.require_permitted(project, folder, parent, is_callers_choice=bool(options.task_dir))
    task_folder.require_suitable(project, folder, options)
    return str(folder)


def _usual_task_folder(project: Project, options: SpawnRequest, parent: lineage.Parent) -> str | None:
    """The task folder of the work item, or the parent's. An agent's children stay where it works."""
    item = work.get(project, work.slug(options.work) if options.work else work.active(project) or "")
    of_item = item.task_dir if item else None
    if options.work and of_item:
        return of_item
    if project.checkout != project.root:
        return None
    if not parent.plan or parent.plan.isolation.wanted:
        return of_item
    of_parent = parent.plan.options.task_dir
    # A primary session outlasts changes of the item's folder, and makes them.
    return of_item or of_parent if parent.plan.kind == "primary" else of_parent or of_item


def _as_chosen(
    options: SpawnRequest, level: Level, approval: Approval, checks: Checks, files: list[Path]
) -> SpawnRequest:
    """The options with the values that were chosen for them. The prompt is left out, since it is stored apart."""
    return options._replace(
        prompt="",
        files=[str(path) for path in files],
        sandbox=level,
        approval=approval,
        yolo=False,
        checks=checks.commands,
        review=checks.review,
        reviewer=checks.reviewer,
    )


def _targets(project: Project, gathered: Gathered) -> list[Target]:
    """The model, then its fallbacks."""
    options, role = gathered.options, gathered.role
    if role.program:
        name = "meridian" if role.kind == "child" else role.kind
        return [Target(name, "native", options.model or "", command=entry_points.command(role.program))]
    if options.on:
        from meridian.spawn.starting import remote

        return [remote.target(project, options.model, options.harness, gathered.configured)]
    with concerning("model" if options.model else "harness"):
        first = route.resolve(project, options.model, options.harness, role.command)
    with concerning("fallback"):
        return [first, *(route.resolve(project, model) for model in options.fallback)]


def _profile(gathered: Gathered, target: Target) -> Profile | None:
    """The profile to apply. Our default one is only for a vendor's agent, and other programs get the bare task."""
    profile = gathered.profile
    is_named = gathered.options.agent or gathered.configured.agent
    if profile and not is_named and profile.source == "shipped" and target.adapter not in base.VENDORS:
        return None
    return profile


def _permissions(
    options: SpawnRequest, profile: Profile | None, parent: lineage.Parent, configured: defaults.Settings
) -> tuple[Level, Approval]:
    """The permission level and the approval mode. `yolo` implies full access, and holds only with it."""
    asked_approval = "yolo" if options.yolo else options.approval
    approval = asked_approval or (profile.approval if profile else None) or configured.approval
    asked = options.sandbox or ("full-access" if asked_approval == "yolo" else None)
    usual = (profile.sandbox if profile else None) or ("full-access" if approval == "yolo" else configured.sandbox)
    level = lineage.level(parent, choices.level(asked) if asked else None, choices.level(usual))
    if parent.plan and parent.plan.launch.approval == "confirm" and parent.plan.kind not in ("primary", "chat"):
        return level, "confirm"
    if approval == "yolo" and level != "full-access":
        return level, "default"
    return level, approval


def _launch(project: Project, options: SpawnRequest, profile: Profile | None) -> Launch:
    launch = Launch(
        cwd=options.task_dir or str(project.checkout),
        effort=options.effort,
        autocompact=options.autocompact,
        context_budget=options.budget,
        vram=options.vram,
        max_steps=options.max_steps,
        extra_args=options.passthrough_args,
    )
    if not profile:
        return launch
    denied = profile.disallowed_tools
    if profile.subagents is not None and (profile.limits.can_spawn or not profile.subagents):
        # A harness's own tool for starting agents would not keep to the list, as `meridian spawn` does.
        denied = tuple(dict.fromkeys([*denied, "Agent"]))
    return launch._replace(
        tools=profile.tools, disallowed_tools=denied, mcp_tools=profile.mcp_tools, approved_tools=profile.approved_tools
    )


def _resumed(project: Project, gathered: Gathered, launch: Launch, target: Target) -> tuple[Launch, Usage]:
    """The launch in the session and the folder of the earlier spawn, if there is one, and that session's usage."""
    if not gathered.earlier:
        return launch, Usage()
    from meridian.spawn.admission import continuation

    resumed = continuation.resume(project, gathered.earlier, target, gathered.options)
    is_fork = bool(resumed.session and gathered.options.fork_from)
    cwd = launch.cwd if gathered.role.in_place or gathered.options.task_dir else str(resumed.cwd)
    return launch._replace(session=resumed.session, fork=is_fork, cwd=cwd), resumed.usage


def _limits(project: Project, options: SpawnRequest, configured: defaults.Settings) -> Limits:
    return Limits(
        timeout=None if options.timeout is None else schema.seconds(options.timeout),
        idle=schema.seconds(options.idle_timeout or 0),
        grace=settings.read(project, timeouts.Settings).kill_grace_minutes * 60,
        repeats=configured.max_retries,
        backoff=configured.retry_backoff_seconds,
    )


def _confine(gathered: Gathered, parent: lineage.Parent, level: Level) -> bool | None:
    """Whether the spawn is confined. None if it is not, and nobody has said so, which `--continue` need not keep."""
    options, role = gathered.options, gathered.role
    if role.kind == "primary" or level == "full-access":
        return None
    is_bound = role.confined or bool(parent.plan and parent.plan.options.confine)
    if gathered.asked.confine is False and (is_bound or (role.mission_id and gathered.configured.confine)):
        with concerning("confine"):
            who = "a confined agent's child" if is_bound else "a task, whose plan an agent may have written,"
            raise MeridianError(f"{who} cannot turn confinement off", "Leave that option out.")
    if is_bound or (options.confine is None and gathered.configured.confine):
        return True
    return options.confine


def isolation(project: Project, request: SpawnRequest, role: Role, earlier: Spawn | None) -> Isolation:
    branch = earlier.branch if earlier else None
    if role.program or role.in_place:
        return Isolation()
    if not (request.worktree or request.on or branch or _wanted_worktree(project, earlier)):
        return _for_grading(project, request)
    import glob

    from meridian.config.sections import worktree
    from meridian.workspace import git

    git.require(project.checkout, "a worktree")
    configured = settings.read(project, worktree.Settings)
    # The prompt names these by relative paths, and git would not bring one that it ignores. A node gets them otherwise.
    named = () if request.on else (prompt.existing(project, name) for name in request.files)
    top = request.task_dir or project.checkout
    inside = (path.relative_to(top) for path in named if path.is_file() and path.is_relative_to(top))
    patterns = [glob.escape(str(path)) for path in inside]
    wanted = Isolation(True, role.base, branch, configured.copy, configured.setup, patterns, role.sync_onto)
    return wanted._replace(replaced_by=role.replaced_by, conflicts=role.conflicts)


def _for_grading(project: Project, request: SpawnRequest) -> Isolation:
    """A spawn in a shared checkout gets no worktree, but `--proof`, hidden checks and an examiner need some."""
    if request.proof in (None, "off") and not (request.hidden_checks or request.examiner):
        return Isolation()
    from meridian.config.sections import worktree

    configured = settings.read(project, worktree.Settings)
    return Isolation(copy=configured.copy, setup=configured.setup)


def _wanted_worktree(project: Project, earlier: Spawn | None) -> bool:
    """Whether the spawn that is continued asked for a worktree, though it may have ended before it had one."""
    return earlier is not None and bool(files.read_json(Folder.of(project, earlier.id).params).get("worktree"))


def _budgets(options: SpawnRequest, parent: lineage.Parent, process_tag: str) -> list[Budget]:
    """The budgets of its ancestors, then its own if it has one."""
    budgets = list(parent.plan.budgets) if parent.plan else []
    if budgets:
        from meridian.spawn.budget import Ledger

        if spent := Ledger(budgets).left().spent:
            raise LimitReached("budget", spent)
    if options.max_cost is not None or options.max_tokens is not None:
        budgets.append(Budget(process_tag, options.max_cost, options.max_tokens))
    return budgets


def _withheld(project: Project, parent: lineage.Parent, earlier: Spawn | None) -> list[str]:
    """The variables that the caller withholds, and those withheld from its parent or the spawn that it continues."""
    from_parent = parent.plan.withheld if parent.plan else ()
    from_earlier = kept(project, earlier).get("withheld", ()) if earlier else ()
    return sorted({*secrets.withheld(), *from_parent, *from_earlier})


def _work_variables(project: Project, options: SpawnRequest) -> dict[str, str]:
    work_id = work.slug(options.work) if options.work else work.active(project)
    if not work_id:
        return {}
    folder = str(work.folder(project, work_id))
    return {"MERIDIAN_WORK_ID": work_id, "MERIDIAN_WORK_DIR": folder, "MERIDIAN_ACTIVE_WORK_DIR": folder}


def _notices(project: Project) -> Notices:
    """The hooks and the tracing. To keep `spawn` quick, their config sections are imported only if they are used."""
    configured = {value.keys[0] for value in settings.stored(project)}
    chosen = Notices()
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
