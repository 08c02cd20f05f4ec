"""The last stage of admission: write what the agent is told, and what is recorded about the spawn."""

import os
from typing import TYPE_CHECKING, NamedTuple

from meridian import secrets
from meridian.config import spawn_options
from meridian.errors import MeridianError
from meridian.harness import base
from meridian.records.folder import Folder
from meridian.shapes import Json
from meridian.spawn import prompt
from meridian.spawn.admission import asking
from meridian.spawn.admission.choose import Resolved
from meridian.spawn.admission.refuse import LONGEST_ARGUMENT, Accepted
from meridian.spawn.plan import SpawnPlan, kept_checks
from meridian.store.project import Project
from meridian.text import cut_middle, encode, one_line

if TYPE_CHECKING:
    from meridian.spawn.starting.delegation import Handed
else:
    Handed = object  # A quoted annotation in a named tuple would start Python's compiler in every `spawn`.

_GO_ON = "You were interrupted. Go on with the task from where you stopped."
_LONGEST_RECORDED_TASK = 20_000


class Admitted(NamedTuple):
    """All that `launch` stores for a new spawn."""

    plan: SpawnPlan
    prompt: str
    system: str
    """The agent's standing instructions."""
    record: Json
    """The fields of its `start` event."""
    params: Json
    """The content of its `params.json`."""
    warnings: list[str]
    handed: Handed | None = None
    """For a race: the request that its program starts the entrants from."""
    own_words: str = ""
    """The part of the prompt that the caller gave: the files that they named, and their task."""


def compose(project: Project, accepted: Accepted) -> Admitted:
    resolved = accepted.resolved
    launch = resolved.plan.launch._replace(may_ask=asking.can_be_answered(resolved.role))
    resolved = resolved._replace(plan=resolved.plan._replace(launch=launch))
    references = prompt.references(project, resolved.files, resolved.plan.options.task_dir)
    text, system = _prompt_and_system(project, resolved, references)
    task = _task_as_given(project, resolved)
    params = _params(resolved) | {"task": cut_middle(secrets.mask(task), _LONGEST_RECORDED_TASK)}
    own_words = prompt.join(references, task)
    return Admitted(resolved.plan, text, system, _record(resolved), params, accepted.warnings, own_words=own_words)


def _prompt_and_system(project: Project, resolved: Resolved, references: str) -> tuple[str, str]:
    """The prompt and the standing instructions. Instructions that the harness would lose move into the prompt."""
    target = resolved.plan.targets[0]
    quirks = base.load(target.adapter).QUIRKS
    reports = [prompt.hand_over(project, source) for source in resolved.sources if prompt.can_hand_over(source)]
    material = prompt.join(*reports, references)
    task = _task(project, resolved)
    text = f"{material}\n\n{task}" if material else task
    checks = prompt.about_checks(resolved.plan.checks.commands)
    system = prompt.join(resolved.briefing.text, checks, _about_committing(resolved.plan, quirks))
    system = prompt.join(system, asking.instruction(resolved.plan, has_instructions=bool(system)))
    keeps_old_instructions = bool(resolved.plan.launch.session) and quirks.system_is_fixed
    if len(encode(system)) > LONGEST_ARGUMENT or (system and keeps_old_instructions and _has_new_briefing(resolved)):
        text, system = f"{system}\n\n{text}", ""
    elif checks and keeps_old_instructions and _has_new_checks(project, resolved):
        text = f"{checks}\n\n{text}"
    if len(text) > quirks.longest_prompt:
        raise MeridianError(
            f"the prompt has {len(text):,} characters, and {target.harness} takes at most {quirks.longest_prompt:,}",
            "Put the bulk in a file and name it with -f.",
        )
    return text, system


def _about_committing(plan: SpawnPlan, quirks: base.Quirks) -> str:
    """Asks for a commit's subject. A text harness may be a script that wants its prompt alone, so it is not asked."""
    is_agent = quirks.structured and not (quirks.delegates or plan.options.on)
    if is_agent and plan.isolation.wanted and plan.launch.sandbox != "read-only":
        return "If you change files, end your report with a line `Commit: SUBJECT` (72 characters, git log's style)."
    return ""


def _has_new_briefing(resolved: Resolved) -> bool:
    """True if a continued spawn has skills, or another profile than the earlier one."""
    options, earlier = resolved.plan.options, resolved.earlier
    return earlier is not None and (bool(options.skills) or (options.agent or earlier.agent) != earlier.agent)


def _has_new_checks(project: Project, resolved: Resolved) -> bool:
    before = kept_checks(project, resolved.earlier).commands if resolved.earlier else ()
    return list(before) != list(resolved.plan.checks.commands)


def _task(project: Project, resolved: Resolved) -> str:
    """The task, with the earlier spawn's task before it if the agent does not remember that."""
    task, earlier = resolved.task, resolved.earlier
    is_primary = resolved.role.kind == "primary"
    if earlier:
        from meridian.spawn.admission import continuation

        if untold := continuation.untold(project, earlier):
            return prompt.join(untold, task)
        if not resolved.plan.launch.session and not is_primary:
            return continuation.retell(project, earlier, task if task.strip() else "")
    return task if task.strip() or is_primary else _GO_ON


def _task_as_given(project: Project, resolved: Resolved) -> str:
    """The task with nothing of ours around it. It includes the earlier spawn's, if that is what is still to be done."""
    task, earlier = resolved.role.task or resolved.task, resolved.earlier
    if earlier and not resolved.role.task:
        from meridian.spawn.admission import continuation

        if not task.strip() or continuation.untold(project, earlier):
            return prompt.join(Folder.of(project, earlier.id).read_task(), task)
    return task


def _record(resolved: Resolved) -> Json:
    plan, role = resolved.plan, resolved.role
    options, launch, target = plan.options, plan.launch, plan.targets[0]
    return {
        "kind": role.kind,
        "model": target.model,
        "harness": target.harness,
        "agent": resolved.profile.name if resolved.profile else None,
        "desc": one_line(options.desc, 200) if options.desc else None,
        "key": options.key,
        "chat_id": os.environ.get("MERIDIAN_CHAT_ID") or "c0",
        "parent_id": plan.lineage.parent_id,
        "root_id": plan.lineage.root_id,
        "work_id": plan.env.get("MERIDIAN_WORK_ID"),
        "continues": resolved.earlier.id if resolved.earlier else None,
        "mission_id": role.mission_id,
        "task_id": role.task_id,
        "auxiliary": True if role.exempt and role.kind == "child" else None,
        "mark": plan.process_tag,
        "execution_cwd": launch.cwd,
        "branch": plan.isolation.branch,
        "harness_session_id": None if launch.fork else launch.session,
        "collected": role.kind in ("primary", "chat") or role.exempt,
    }


def _params(resolved: Resolved) -> Json:
    plan, options = resolved.plan, resolved.plan.options
    inherited = spawn_options.fields(lambda scope: scope.inherit == "folder")
    return {field.name: getattr(options, field.name) for field in inherited} | {
        "agent_path": str(resolved.profile.path) if resolved.profile else None,
        "skill_paths": {skill.name: str(skill.path) for skill in resolved.briefing.skills},
        "reference_files": [str(path) for path in resolved.files],
        "template_vars": dict(options.template_vars),
        "sandbox": plan.launch.sandbox,
        "confined": plan.launch.confined,
        "checked": not plan.checks.is_empty,
        "worktree": plan.isolation.wanted,
        "after": list(plan.after),
        "task_dir": options.task_dir,
        "forked_from": options.fork_from,
        "context_from": [source.id for source in resolved.sources],
    }
