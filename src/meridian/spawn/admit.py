"""Turn a request into a plan. All that can be refused is refused here, before anything is recorded."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from meridian import work
from meridian.catalog import briefing
from meridian.catalog.profiles import Profile
from meridian.config import settings
from meridian.config.sections import defaults
from meridian.errors import MeridianError, UsageError
from meridian.harness import base
from meridian.harness.base import Launch
from meridian.process.detach import python
from meridian.process.tree import new_mark
from meridian.records import history
from meridian.records.spawn import Spawn
from meridian.shapes import Json
from meridian.spawn import choose, lineage, plan, prompt
from meridian.spawn.plan import Checks, Isolation, Limits, Plan, Target
from meridian.spawn.request import Role, SpawnRequest
from meridian.store.project import Project
from meridian.text import encode, one_line

if TYPE_CHECKING:
    from meridian.spawn.delegation import Handed

_GO_ON = "You were interrupted. Go on with the task from where you stopped."
# An argument holds 128 KiB. A check is one, and so are the instructions for Codex.
_LONGEST_ARGUMENT = 100_000
_MOST_ENTRANTS = 16


class Admitted(NamedTuple):
    plan: Plan
    prompt: str
    system: str
    record: Json
    """The fields of its `start` event."""
    params: Json
    warnings: list[str]
    handed: "Handed | None" = None


class _Asked(NamedTuple):
    """A request, completed from the environment and from the spawn that it continues."""

    request: SpawnRequest
    role: Role
    earlier: Spawn | None
    profile: Profile | None


def admit(project: Project, request: SpawnRequest, role: Role = Role()) -> Admitted:
    _refuse_malformed(request)
    if request.race:
        return _race(project, request, role)
    configured = settings.read(project, defaults.Settings)
    above = lineage.parent(project)
    place = lineage.place(above, role, configured)
    request, earlier = _with_earlier(project, request)
    request = choose.with_environment(request)
    profile, targets = choose.agent(project, request, role, configured)
    _refuse_beyond_parent(request, place, targets)
    launch = choose.launch(project, request, profile, above, configured)._replace(attended=role.attended)
    mark = new_mark()
    limits, budgets = choose.limits(project, request, configured), choose.budgets(request, above, mark)
    asked = _Asked(request, role, earlier, profile)
    planned = _completed(project, asked, Plan(launch, targets, place, limits, budgets=budgets, mark=mark))
    if not request.on:
        _refuse_checks_that_cannot_run(planned.checks)
        return _briefed(project, asked, planned)
    from meridian.spawn import remote

    admitted = _briefed(project, asked, planned)
    return admitted._replace(plan=remote.place(project, request, role, admitted.plan, has_profile=bool(profile)))


def _refuse_malformed(request: SpawnRequest) -> None:
    if request.yolo and request.approval not in (None, "yolo"):
        raise UsageError(f"--yolo contradicts --approval {request.approval}", "Give one of them.")
    if request.key is not None and not 0 < len(request.key) <= 200:
        raise UsageError("--key must have from 1 to 200 characters", "Use a short name for the task.")
    if len(request.race) + bool(request.model) > _MOST_ENTRANTS:
        raise UsageError(f"a race has at most {_MOST_ENTRANTS} entrants", "Name fewer models.")
    for text in (*request.checks, *request.passthrough_args):
        if "\0" in text or len(encode(text)) > _LONGEST_ARGUMENT:
            cause = f"a check or a raw argument holds at most {_LONGEST_ARGUMENT:,} bytes, and no NUL"
            raise UsageError(cause, "Put it in a file, and name that.")


def _with_earlier(project: Project, request: SpawnRequest) -> tuple[SpawnRequest, Spawn | None]:
    if request.continue_from is None and request.fork_from is None:
        return request, None
    from meridian.spawn import continuation

    earlier = continuation.source(project, request)
    return continuation.inherit(project, request, earlier) if earlier else request, earlier


def _completed(project: Project, asked: _Asked, planned: Plan) -> Plan:
    request, role, earlier, profile = asked
    if earlier:
        from meridian.spawn import continuation

        session, usage, cwd = continuation.resume(project, earlier, planned.targets[0], request)
        launch = planned.launch._replace(session=session, fork=bool(session and request.fork_from), cwd=str(cwd))
        planned = planned._replace(launch=launch, earlier_usage=usage)
    sandboxed = planned.lineage.untrusted or bool(earlier and plan.kept_checks(project, earlier).sandboxed)
    work_id = work.slug(request.work) if request.work else work.active(project)
    return planned._replace(
        checks=choose.checks(project, request, profile, planned.launch.sandbox, role)._replace(sandboxed=sandboxed),
        isolation=choose.isolation(project, request, role, earlier),
        notices=choose.notices(project),
        after=[history.find(project, each).id for each in dict.fromkeys(request.after)],
        env={"MERIDIAN_WORK_ID": work_id, "MERIDIAN_WORK_DIR": str(work.folder(project, work_id))} if work_id else {},
        add_code=request.context == "auto",
        kind=role.kind,
        state=str(project.state),
    )


def _briefed(project: Project, asked: _Asked, planned: Plan) -> Admitted:
    """The plan together with all that the agent is told."""
    request, role, earlier, profile = asked
    sources = prompt.sources(project, request.context_from, planned.after)
    paths = [prompt.existing(project, name) for name in request.files]
    task = _task(project, asked, planned.launch)
    given = prompt.join(
        *(prompt.hand_over(project, each) for each in sources if each.done), prompt.references(project, paths)
    )
    brief = briefing.Briefing("", ()) if role.program else briefing.compose(project, profile, request.skills)
    changed = earlier and (request.skills or (request.agent or earlier.agent) != earlier.agent)
    is_new_brief = bool(planned.launch.session and changed)
    text, system = _placed(f"{given}\n\n{task}" if given else task, brief.text, planned.targets[0], is_new_brief)
    planned = planned._replace(hand_over=[each.id for each in sources if not each.done])
    params = _params(asked, planned, brief, paths) | {"context_from": [each.id for each in sources]}
    warnings = [*(profile.warnings if profile else ()), *brief.warnings, *_warnings(project, planned, request)]
    return Admitted(planned, text, system, _record(asked, planned), params, list(dict.fromkeys(warnings)))


def _race(project: Project, request: SpawnRequest, role: Role) -> Admitted:
    """The place, level and limits of its first entrant, with our program instead of an agent."""
    from meridian.spawn import delegation

    entrants = delegation.entrants(request)
    parts = [admit(project, each, role) for each in entrants]
    label = " vs ".join(str(each.model) for each in entrants)
    first, target = parts[0], Target("meridian", "native", label, command=python("meridian.mission.race"))
    # The idle limit is for the agents. The program is silent while they work.
    limits = first.plan.limits._replace(idle=max(first.plan.limits.idle, Limits().idle))
    return first._replace(
        plan=first.plan._replace(targets=[target], checks=Checks(), isolation=Isolation(), limits=limits),
        system="",
        record=first.record | {"kind": "race", "model": target.model, "harness": target.harness},
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        handed=delegation.hand(request, role, first.params, first.plan.checks),
    )


def _refuse_beyond_parent(request: SpawnRequest, place: plan.Lineage, targets: list[Target]) -> None:
    if place.untrusted and request.passthrough_args:
        raise MeridianError("an agent in a sandbox cannot pass raw arguments to a harness", "Leave out `-- ARGS`.")
    for target in targets:
        lineage.require_sandbox(place, target)


def _refuse_checks_that_cannot_run(chosen: Checks) -> None:
    """Otherwise the agent would do all its work first, and only then fail."""
    if chosen.commands and chosen.sandboxed:
        from meridian.workspace import checks

        checks.require_sandbox()


def _task(project: Project, asked: _Asked, launch: Launch) -> str:
    request, role, earlier, _ = asked
    task = prompt.fill(request.prompt, request.template_vars)
    is_blank = not task.strip()
    if is_blank and role.kind != "primary" and not (earlier and earlier.status != "succeeded"):
        raise UsageError("the prompt is empty", 'Give the task with -p "TEXT", -p - (stdin) or --prompt-file FILE.')
    if earlier:
        from meridian.spawn import continuation

        if untold := continuation.untold(project, earlier):
            return prompt.join(untold, task)
        if not launch.session and role.kind != "primary":
            return continuation.retell(project, earlier, task.strip() and task)
    return _GO_ON if is_blank and role.kind != "primary" else task


def _placed(text: str, system: str, target: Target, is_new_brief: bool) -> tuple[str, str]:
    """The prompt and the system text, with the instructions moved into the prompt where they would be lost."""
    quirks = base.load(target.adapter).QUIRKS
    if len(encode(system)) > _LONGEST_ARGUMENT or (is_new_brief and quirks.system_is_fixed and system):
        text, system = f"{system}\n\n{text}", ""
    if len(text) > quirks.longest_prompt:
        raise MeridianError(
            f"the prompt has {len(text):,} characters, and {target.harness} takes at most {quirks.longest_prompt:,}",
            "Put the bulk in a file and name it with -f.",
        )
    return text, system


def _warnings(project: Project, planned: Plan, request: SpawnRequest) -> list[str]:
    found = [warning for target in planned.targets for warning in planned.command(target, "").warnings]
    found += (
        f"the prompt has no {{{{{name}}}}} to fill" for name in prompt.unused(request.prompt, request.template_vars)
    )
    if planned.isolation.wanted and planned.checks.commands:
        from meridian.workspace import redirect

        found += redirect.warnings(project.root, planned.checks.commands)
    is_for_worker = request.budget or request.vram or request.max_steps
    if is_for_worker and all(each.adapter not in ("worker", "remote") for each in planned.targets):
        found.append("--budget, --vram and --max-steps apply only to the worker")
    if any(budget.cost is not None for budget in planned.budgets):
        unpriced = (t for t in planned.targets if not t.price and not base.load(t.adapter).QUIRKS.reports_cost)
        found += (f"{t.model} has no known price, so --max-cost cannot count it; use --max-tokens" for t in unpriced)
    return found


def _record(asked: _Asked, planned: Plan) -> Json:
    request, role, earlier, profile = asked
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
        "work_id": planned.env.get("MERIDIAN_WORK_ID"),
        "continues": earlier and earlier.id,
        "mission_id": role.mission_id,
        "task_id": role.task_id,
        "auxiliary": (role.exempt and role.kind == "child") or None,
        "mark": planned.mark,
        "execution_cwd": launch.cwd,
        "branch": planned.isolation.branch,
        "harness_session_id": None if launch.fork else launch.session,
        "collected": role.kind in ("primary", "chat") or role.exempt,
    }


def _params(asked: _Asked, planned: Plan, brief: briefing.Briefing, paths: list[Path]) -> Json:
    request, profile = asked.request, asked.profile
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
        "max_steps": request.max_steps,
        "on": request.on,
        "checked": bool(planned.checks.commands or planned.checks.review),
        "after": list(planned.after),
        "forked_from": request.fork_from,
    }
