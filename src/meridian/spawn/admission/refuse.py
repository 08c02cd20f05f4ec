"""The third stage of admission: refuse a spawn that could not do what was asked, and warn of what it will ignore."""

from typing import NamedTuple

from meridian.config.spawn_options import concerning
from meridian.errors import MeridianError, UsageError
from meridian.harness import base
from meridian.spawn import prompt
from meridian.spawn.admission import lineage
from meridian.spawn.admission.choose import Resolved
from meridian.spawn.plan import SpawnPlan
from meridian.spawn.request import SpawnRequest
from meridian.store.project import Project
from meridian.text import encode

LONGEST_ARGUMENT = 100_000
"""The system allows 128 KiB in one argument. A check is one argument, and so are the instructions for Codex."""
_MOST_ENTRANTS = 16


class Accepted(NamedTuple):
    """A resolved spawn that may start."""

    resolved: Resolved
    warnings: list[str]


def require_well_formed(request: SpawnRequest) -> None:
    """Refuse flags that contradict each other or are too large. This needs no look-up, so it precedes the stages."""
    if request.yolo and request.approval not in (None, "yolo"):
        raise UsageError(f"--yolo contradicts --approval {request.approval}", "Give one of them.")
    if request.key is not None and not 0 < len(request.key) <= 200:
        raise UsageError("--key must have from 1 to 200 characters", "Use a short name for the task.")
    if len(request.race) + (1 if request.model else 0) > _MOST_ENTRANTS:
        raise UsageError(f"a race has at most {_MOST_ENTRANTS} entrants", "Name fewer models.")
    for text in (*request.checks, *request.hidden_checks, *request.passthrough_args):
        if "\0" in text or len(encode(text)) > LONGEST_ARGUMENT:
            cause = f"a check or a raw argument holds at most {LONGEST_ARGUMENT:,} bytes, and no NUL"
            raise UsageError(cause, "Put it in a file, and name that.")


def accept(project: Project, resolved: Resolved) -> Accepted:
    plan = resolved.plan
    _require_task(resolved)
    _require_within_parent(plan)
    _require_time(plan)
    _require_something_to_prove(project, resolved)
    if plan.remote:
        _require_node(project, resolved)
    else:
        _require_sandbox_for_checks(plan)
    return Accepted(resolved, [*_confinement(project, resolved), *_warnings(project, resolved)])


def _confinement(project: Project, resolved: Resolved) -> list[str]:
    """Refuse a spawn that is to be confined and cannot be. Returns warnings."""
    plan = resolved.plan
    if resolved.asks_to_confine and plan.launch.sandbox == "full-access":
        return ["full-access has no limits to hold it to, so it is not confined"]
    if not plan.options.confine:
        return []
    if plan.remote and plan.lineage.untrusted:
        raise MeridianError("a confined agent cannot start a spawn on another machine", "Leave out --on.")
    if plan.remote:
        return []  # The node decides.
    from meridian.spawn.admission import confining

    found = confining.require_possible(project, plan)
    return [*found, "a session at your terminal is not confined, though its checks are"] if plan.is_attached else found


def _require_task(resolved: Resolved) -> None:
    """Only a primary session, or a spawn that goes on with unfinished work, may have no task."""
    is_unfinished = resolved.earlier is not None and resolved.earlier.status != "succeeded"
    if not resolved.task.strip() and resolved.role.kind != "primary" and not is_unfinished:
        raise UsageError("the prompt is empty", 'Give the task with -p "TEXT", -p - (stdin) or --prompt-file FILE.')


def _require_within_parent(plan: SpawnPlan) -> None:
    if plan.lineage.untrusted and plan.launch.extra_args:
        raise MeridianError("an agent in a sandbox cannot pass raw arguments to a harness", "Leave out `-- ARGS`.")
    for target in () if plan.launch.confined else plan.targets:
        lineage.require_sandbox(plan.lineage, target)


def _require_time(plan: SpawnPlan) -> None:
    timeout = plan.remote["timeout"] if plan.remote else plan.limits.timeout
    if timeout == 0 or plan.limits.idle == 0:
        raise UsageError(
            "a time limit of zero would end the spawn at once",
            "Give a longer --timeout or --idle-timeout, such as 30m, or reset that key in [defaults].",
        )


def _require_something_to_prove(project: Project, resolved: Resolved) -> None:
    """Refuse `--proof proven` where no work could ever meet it. An agent that may change nothing is exempt."""
    plan = resolved.plan
    is_author = plan.kind == "child" and not resolved.role.program and plan.launch.sandbox != "read-only"
    if plan.options.proof != "proven" or not is_author:
        return
    from meridian.workspace import git

    with concerning("proof"):
        if not plan.checks.commands:
            raise UsageError("--proof proven needs a check", 'Add one, such as --check "pytest -q".')
        git.require(project.checkout, "--proof proven")


def _require_node(project: Project, resolved: Resolved) -> None:
    # A mission's labels were checked with its plan. From then on its tasks wait for a node that is away.
    if not resolved.role.task_id:
        from meridian.spawn.starting import remote

        with concerning("on"):
            remote.require_node(project, resolved.plan)


def _require_sandbox_for_checks(plan: SpawnPlan) -> None:
    """Refuse checks that need an OS sandbox on a machine that has none, before the agent does all its work."""
    if (plan.checks.commands or plan.checks.hidden) and plan.checks.sandboxed is True:
        from meridian.verify import checks

        checks.require_sandbox()


def _warnings(project: Project, resolved: Resolved) -> list[str]:
    plan, options = resolved.plan, resolved.plan.options
    found = [*(resolved.profile.warnings if resolved.profile else ()), *resolved.briefing.warnings]
    found += plan.harness_warnings()
    profile = resolved.profile
    if profile and profile.source == "project" and "hidden_checks" in profile.more_options:
        found.append(
            f"the agent can read the hidden checks in the project's profile {profile.name}; use --hidden-check"
        )
    for name in prompt.unused(resolved.template, options.template_vars):
        found.append("the prompt has no {{" + name + "}} to fill")
    if plan.isolation.wanted and plan.checks.commands:
        from meridian.workspace import redirect

        found += redirect.warnings(project.root, plan.checks.commands)
    is_for_worker = options.budget or options.vram or options.max_steps
    if is_for_worker and all(target.adapter not in ("worker", "remote") for target in plan.targets):
        found.append("--budget, --vram and --max-steps apply only to the worker")
    if any(budget.cost is not None for budget in plan.budgets):
        for target in plan.targets:
            if target.price or base.load(target.adapter).QUIRKS.reports_cost:
                continue
            if target.prices and not target.harness_model:
                found.append(f"{target.harness} picks its model, so --max-cost holds only if that has a known price")
            else:
                found.append(
                    f"{target.model} has no known price, so --max-cost cannot count it and cannot hold; "
                    "give it one under [prices] in models.toml, or use --max-tokens"
                )
    return list(dict.fromkeys(found))
